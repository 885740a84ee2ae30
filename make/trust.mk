# The sanitizers, the fuzzers and the long checks of docs/internals/testing.md.
.PHONY: fuzz fuzzers instrumented measure-limits random-specs test-gpu-sanitized test-kills test-oclgrind test-sanitized
PYTEST = python3 -m pytest -q -n auto --maxprocesses 8 --dist worksteal
PATIENT = STENCIL_TEST_TIMEOUT=3600

SPECS ?= --count 1000
REPEATER = $(BUILD)/tests/random_specs/repeater
random-specs: $(REPEATER)
$(REPEATER): %: %.o $(COMMAND_OBJECTS) $(BUILD)/libstencil.a
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=main -o $@ $^ $(LIBS)

random-specs: $(BUILD)/stencilc
	$(TOOLS) PYTHONPATH=tests python3 -m random_specs $(SPECS)

test-kills: $(BUILD)/stencilc
	$(TOOLS) STENCIL_TEST_KILLS=100 python3 -m pytest -q tests/test_checkpoints.py -k killed

measure-limits: $(BUILD)/stencilc
	$(TOOLS) PYTHONPATH=. python3 tests/limits.py

# It makes each allocation fail in turn.
$(BUILD)/tests/unit/memory_test: LIBS += $(addprefix -Wl$(COMMA)--wrap=,malloc calloc realloc strdup posix_memalign)
COMMA = ,

# ---- AddressSanitizer and UBSan

SANITIZED_CC ?= clang
FUZZERS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
make_sanitized = OMPI_CC="$(SANITIZED_CC)" MPICH_CC="$(SANITIZED_CC)" $(MAKE) -s BUILD=$(BUILD)/$(1) CC="$(SANITIZED_CC)" \
	WERROR= CFLAGS="-gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all $(2)"

# The C compilers that the tests and stencilc start are then those of tests/sanitized.
# Python cannot load a sanitized library.
test-sanitized: | $(DEPS)
	@+$(call make_sanitized,sanitized,-O1) all unit-tests
	$(TOOLS) $(PATIENT) STENCIL_BUILD=$(BUILD)/sanitized $(PYTEST) -m "not unsanitized" --ignore tests/test_python.py $(TESTS)

# Quick to build, since `make test` needs it for its short passes.
COVERAGE = -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp
instrumented: | $(DEPS)
	@+$(call make_sanitized,instrumented,-O0 $(COVERAGE)) fuzzers \
		$(addprefix $(BUILD)/instrumented/,stencilc tests/unit/api_test tests/unit/files_test)

test: instrumented

fuzzers: $(FUZZERS)
$(FUZZERS): %: %.o $(BUILD)/libstencil.a
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)
-include $(FUZZERS:=.d) $(REPEATER).d

FUZZ_MINUTES ?= 30
fuzz: instrumented
	$(TOOLS) python3 tests/fuzzing.py $(FUZZ_MINUTES)

# ---- Checkers of GPU kernels

test-oclgrind: $(BUILD)/stencilc
	$(TOOLS) $(PATIENT) STENCIL_TEST_CHECKER="$(CURDIR)/tests/checked oclgrind" $(PYTEST) -m "gpu and not large" -k opencl $(TESTS)

test-gpu-sanitized: $(BUILD)/stencilc
	for tool in memcheck racecheck; do \
		$(TOOLS) $(PATIENT) STENCIL_TEST_CHECKER="$(CURDIR)/tests/checked $$tool" python3 tests/run_gpu.py -m "not large" -k cuda $(TESTS) || exit; \
	done
