# The long checks of docs/testing.md.
.PHONY: random-specs test-kills

SPECS ?= --count 1000
random-specs: $(BUILD)/stencilc
	$(TOOLS) PYTHONPATH=tests python3 -m random_specs $(SPECS)

test-kills: $(BUILD)/stencilc
	$(TOOLS) STENCIL_TEST_KILLS=100 python3 -m pytest -q tests/test_checkpoints.py -k killed
