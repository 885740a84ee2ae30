BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 $(WERROR)
# The same bits on every device: the host compiler may neither contract nor reorder arithmetic.
EXACT = -ffp-contract=off -fno-math-errno -fno-trapping-math
PREPROCESS = -I. -I$(BUILD) -D_GNU_SOURCE $(CPPFLAGS)
COMPILE = $(CC) -std=c11 -fPIC -fopenmp $(EXACT) $(WARNINGS) $(PREPROCESS) $(CFLAGS)
LIBS = -fopenmp -lpng -lz -ldl -lpthread -lm

sources_in = $(sort $(wildcard $(addsuffix /*.c,$(1)) $(addsuffix /*/*.c,$(1))))
COMMAND_SOURCES = $(call sources_in,driver/cli)
LIBRARY_SOURCES = $(filter-out $(COMMAND_SOURCES),$(call sources_in,core dsl gen backends runtime driver))
EMBEDDED = $(sort $(wildcard specs/lib/*.stencil templates/*.* templates/*/*.* core/math/*.h))
PARSERS = $(patsubst %.y,$(BUILD)/%.c,$(wildcard dsl/*.y))
SCANNERS = $(patsubst %.l,$(BUILD)/%.c,$(wildcard dsl/*.l))
GENERATED = $(PARSERS) $(SCANNERS) $(BUILD)/embedded_files.c

LIBRARY_OBJECTS = $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(GENERATED:.c=.o)
COMMAND_OBJECTS = $(COMMAND_SOURCES:%.c=$(BUILD)/%.o)
UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))

.PHONY: all clean unit-tests
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/stencilc $(BUILD)/libstencil.a $(BUILD)/libstencil.so

$(BUILD)/stencilc: $(COMMAND_OBJECTS) $(BUILD)/libstencil.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/libstencil.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/libstencil.so: $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ $(LIBS)

$(BUILD)/%.o: %.c | $(PARSERS) $(SCANNERS)
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(GENERATED:.c=.o): %.o: %.c | $(PARSERS) $(SCANNERS)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/%.c: %.y
	@mkdir -p $(@D)
	bison -Wall -Werror --defines=$(@:.c=.h) -o $@ $<

$(BUILD)/%.c: %.l
	@mkdir -p $(@D)
	flex --header-file=$(@:.c=.h) -o $@ $<

$(BUILD)/embedded_files.c: tools/embed.sh $(EMBEDDED)
	@mkdir -p $(@D)
	sh tools/embed.sh $(EMBEDDED) >$@

unit-tests: $(UNIT_TESTS)

$(UNIT_TESTS): %: %.o $(BUILD)/libstencil.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

clean:
	rm -rf $(BUILD)

-include $(LIBRARY_OBJECTS:.o=.d) $(COMMAND_OBJECTS:.o=.d) $(UNIT_TESTS:=.d)
