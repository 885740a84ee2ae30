# make             build/stencilc and libstencil
# make deps        installs what is missing, on Debian or Ubuntu; put it before any other goal
# make demo        runs a flow and names its picture
# make test        needs no GPU; TESTS="-k heat" passes options to pytest
# make test-gpu    the same comparisons on CUDA and on an OpenCL GPU
# make install     see make/install.mk, also for `uninstall` and `dist`
# make lint        formatting, layering, static analysis, and a build with -Werror; `make format` mends the first
BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 $(WERROR)
# The same bits on every device: the host compiler may neither contract nor reorder arithmetic, whatever CC and
# CFLAGS say. Two flags link in code that flushes subnormals, which -fno-fast-math does not undo.
EXACT = -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math
PREPROCESS = -I. -I$(BUILD) -D_GNU_SOURCE $(CPPFLAGS)
COMPILE = $(CC) -std=c11 -fPIC -fopenmp $(WARNINGS) $(PREPROCESS) $(CFLAGS) $(EXACT)
without_flushing = $(filter-out -Ofast -funsafe-math-optimizations,$(1))
LINK = $(call without_flushing,$(CC) $(CFLAGS) $(LDFLAGS)) $(EXACT)
LIBS = -fopenmp -lpng -lgif -lnettle -lz -ldl -lpthread -lm

sources_in = $(sort $(shell find $(1) -name '*.c'))
COMMAND_SOURCES = $(call sources_in,driver/cli)
# The transports are built apart, one for each MPI.
LIBRARY_SOURCES = $(filter-out driver/cli/% runtime/mpi/transport/%,$(call sources_in,core dsl gen backends io runtime driver))
EMBEDDED = $(sort $(wildcard specs/lib/*.stencil templates/*.* templates/*/*.* core/math/*.h specs/*.stencil specs/data/* \
	driver/checkpoint/*.stencil))
PARSERS = $(patsubst %.y,$(BUILD)/%.c,$(wildcard dsl/*.y))
SCANNERS = $(patsubst %.l,$(BUILD)/%.c,$(wildcard dsl/*.l))
GENERATED = $(PARSERS) $(SCANNERS) $(BUILD)/embedded_files.c

LIBRARY_OBJECTS = $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(GENERATED:.c=.o)
COMMAND_OBJECTS = $(COMMAND_SOURCES:%.c=$(BUILD)/%.o)
UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))

# Every core works, unless the caller says how many or asks for `clean`, which must not race with a build.
ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
# What needs a tool waits for `deps`, if that is among the goals.
DEPS = $(filter deps,$(MAKECMDGOALS))
# The tools that `make deps` put in .venv come before the machine's own.
TOOLS = PATH="$(CURDIR)/.venv/bin:$$PATH" LD_LIBRARY_PATH="$${LD_LIBRARY_PATH:+$$LD_LIBRARY_PATH:}$(CURDIR)/.venv/nvrtc" \
	STENCIL_BUILD="$(BUILD)"

.PHONY: all clean demo deps format lint lint-format lint-layers lint-python lint-warnings test test-gpu unit-tests
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/stencilc $(BUILD)/libstencil.a $(BUILD)/libstencil.so

$(BUILD)/stencilc: $(COMMAND_OBJECTS) $(BUILD)/libstencil.a
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/libstencil.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	$(AR) qcs $@ $^

# It exports only what stencil.h declares.
SONAME = libstencil.so.0
$(BUILD)/libstencil.so: $(LIBRARY_OBJECTS) include/stencil.map
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script,include/stencil.map -o $@ \
		$(LIBRARY_OBJECTS) $(LIBS)
	@ln -sf libstencil.so $(BUILD)/$(SONAME)

$(BUILD)/%.o: %.c | $(PARSERS) $(SCANNERS)
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(GENERATED:.c=.o): %.o: %.c | $(PARSERS) $(SCANNERS)
	$(COMPILE) -MMD -MP -c -o $@ $<

# A machine that lacks bison or flex can build from their output, which `make dist` puts in generated/.
generate = $(if $(shell command -v $(1)),$(1) $(2),{ test -f $@ || cp generated/$*.[ch] $(@D); } 2>/dev/null && touch $@ || \
	{ echo "$(1) is missing: run make deps" >&2; false; })

$(BUILD)/%.c: %.y | $(DEPS)
	@mkdir -p $(@D)
	$(call generate,bison,-Wall -Werror --defines=$(@:.c=.h) -o $@ $<)

$(BUILD)/%.c: %.l | $(DEPS)
	@mkdir -p $(@D)
	$(call generate,flex,--header-file=$(@:.c=.h) -o $@ $<)

$(BUILD)/embedded_files.c: tools/embed.sh $(EMBEDDED) | $(DEPS)
	@mkdir -p $(@D)
	sh tools/embed.sh $(EMBEDDED) >$@

unit-tests: $(UNIT_TESTS)

$(UNIT_TESTS): %: %.o $(BUILD)/libstencil.a
	$(LINK) -o $@ $^ $(LIBS)

deps:
	sh tools/deps.sh $(if $(filter-out all demo deps,$(MAKECMDGOALS)),test,$(if $(filter all demo,$(MAKECMDGOALS)),build,test))

demo: $(BUILD)/stencilc
	$(BUILD)/stencilc run specs/wake2d.stencil -o $(BUILD)/demo
	@echo "The picture is $(BUILD)/demo/wake.png"

test: all unit-tests
	$(TOOLS) python3 -m pytest -q -n auto --maxprocesses 8 --dist worksteal $(TESTS)

test-gpu: $(BUILD)/stencilc
	$(TOOLS) python3 tests/run_gpu.py $(TESTS)

C_FOLDERS = $(wildcard core dsl gen backends io runtime driver include templates tests bench)
FORMATTED = $(shell find $(C_FOLDERS) -name '*.[ch]' -o -name '*.hh' -o -name '*.cu' -o -name '*.cl')
TIDIED = $(addprefix tidy/,$(LIBRARY_SOURCES) $(COMMAND_SOURCES) $(call sources_in,tests/unit tests/fuzz bench) $(wildcard tests/*.c tests/random_specs/*.c))
.PHONY: $(TIDIED)

lint: lint-format lint-layers lint-python lint-warnings $(TIDIED)

lint-format: | $(DEPS)
	@clang-format --dry-run --Werror $(FORMATTED)

lint-layers: | $(DEPS)
	$(TOOLS) python3 tools/layers.py

lint-python: | $(DEPS)
	$(TOOLS) ruff check .
	$(TOOLS) ruff format --check .
	$(TOOLS) mypy

lint-warnings: | $(DEPS)
	$(MAKE) -s BUILD=$(BUILD)/werror WERROR=-Werror all unit-tests

# The analyser's default of 225,000 states a function makes it ten times as slow.
ANALYSIS = -Xclang -analyzer-config -Xclang max-nodes=15000
$(TIDIED): tidy/%: | $(PARSERS) $(SCANNERS) $(DEPS)
	@report=$$(clang-tidy --quiet $* -- -std=c11 -fopenmp $(PREPROCESS) $(ANALYSIS) 2>&1) || { echo "$$report"; false; }

format:
	@clang-format -i $(FORMATTED)
	$(TOOLS) ruff format .

clean:
	rm -rf $(BUILD)

include $(wildcard make/*.mk)

-include $(LIBRARY_OBJECTS:.o=.d) $(COMMAND_OBJECTS:.o=.d) $(UNIT_TESTS:=.d)
