# The sanitizers, the fuzzers and the long checks of docs/testing.md.
.PHONY: fuzz fuzzers measure-limits random-specs sanitized test-gpu-sanitized test-kills test-oclgrind test-sanitized
PYTEST = python3 -m pytest -q -n auto --maxprocesses 8 --dist worksteal

SPECS ?= --count 1000
random-specs: $(BUILD)/stencilc
	$(TOOLS) PYTHONPATH=tests python3 -m random_specs $(SPECS)

test-kills: $(BUILD)/stencilc
	$(TOOLS) STENCIL_TEST_KILLS=100 python3 -m pytest -q tests/test_checkpoints.py -k killed

measure-limits: $(BUILD)/stencilc
	$(TOOLS) python3 tests/limits.py

# It makes each allocation fail in turn.
$(BUILD)/tests/unit/memory_test: LIBS += $(addprefix -Wl$(COMMA)--wrap=,malloc calloc realloc strdup posix_memalign)
COMMA = ,

# ---- AddressSanitizer and UBSan. One build serves the tests and the fuzzers.

SANITIZED = $(BUILD)/sanitized
SANITIZED_CC ?= clang
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZERS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
make_sanitized = OMPI_CC="$(SANITIZED_CC)" MPICH_CC="$(SANITIZED_CC)" \
	$(MAKE) -s BUILD=$(SANITIZED) CC="$(SANITIZED_CC)" WERROR= \
	CFLAGS="-O0 -gline-tables-only $(SANITIZERS) -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp"

sanitized: | $(DEPS)
	@+$(make_sanitized) $(SANITIZED)/stencilc fuzzers $(addprefix $(SANITIZED)/tests/unit/,api_test files_test)

test: sanitized

# Every C compiler that the tests or stencilc start is then clang with the sanitizers.
test-sanitized: | $(DEPS)
	@+$(make_sanitized) $(SANITIZED)/stencilc unit-tests
	$(TOOLS) STENCIL_BUILD=$(SANITIZED) $(PYTEST) -m "not unsanitized" $(TESTS)

fuzzers: $(FUZZERS)
$(BUILD)/tests/fuzz/spec: LIBS += -Wl,--wrap=source_read
$(FUZZERS): %: %.o $(BUILD)/libstencil.a
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)
-include $(FUZZERS:=.d)

FUZZ_MINUTES ?= 30
fuzz: sanitized
	$(TOOLS) python3 tests/fuzzing.py $(FUZZ_MINUTES)

# ---- Checkers of GPU kernels

test-oclgrind: $(BUILD)/stencilc
	$(TOOLS) STENCIL_TEST_CHECKER="$(CURDIR)/tests/checked oclgrind" $(PYTEST) -m "gpu and not large" -k opencl $(TESTS)

test-gpu-sanitized: $(BUILD)/stencilc
	for tool in memcheck racecheck; do \
		$(TOOLS) STENCIL_TEST_CHECKER="$(CURDIR)/tests/checked $$tool" python3 tests/run_gpu.py -m "not large" -k cuda $(TESTS) || exit; \
	done
