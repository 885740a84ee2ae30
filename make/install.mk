# make install     under PREFIX (/usr/local), staged below DESTDIR if that is set; LIBDIR may differ from PREFIX/lib
# make uninstall   with the same settings
# make dist        a tarball that builds without flex and bison
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
OBJCOPY ?= objcopy
VERSION := $(shell sed -n 's/.*define STENCIL_VERSION "\(.*\)"/\1/p' include/stencil.h)
PACKAGED = $(BUILD)/packaged

.PHONY: dist install uninstall

# The folder is then the user's, so `make clean` works after `sudo make install`.
all: | $(PACKAGED)
$(PACKAGED):
	@mkdir -p $@

# One object in which only the public names are global, so that none of ours can clash with a program's.
$(PACKAGED)/libstencil.a: $(LIBRARY_OBJECTS) | $(PACKAGED)
	@rm -f $@
	$(LD) -r -o $(@:.a=.o) $^
	$(OBJCOPY) --wildcard --keep-global-symbol='stencil_*' $(@:.a=.o)
	$(AR) qcs $@ $(@:.a=.o)

$(PACKAGED)/stencilc.1: packaging/manual.sh $(BUILD)/stencilc | $(PACKAGED)
	sh packaging/manual.sh $(BUILD)/stencilc >$@

INSTALLER = BUILD="$(BUILD)" DESTDIR="$(DESTDIR)" PREFIX="$(PREFIX)" LIBDIR="$(LIBDIR)" VERSION=$(VERSION) \
	SONAME=$(SONAME) LIBS="$(LIBS)" sh packaging/install.sh

install: all $(PACKAGED)/libstencil.a $(PACKAGED)/stencilc.1
	@$(INSTALLER) install

uninstall:
	@$(INSTALLER) uninstall

DIST = stencilc-$(VERSION)
DISTRIBUTED = $(filter-out $(BUILD) build generated %.tar.gz,$(wildcard *)) .ci .clang-format .clang-tidy .gitignore

# From a clone it takes the tracked files, and otherwise all but what was built.
dist: $(PARSERS) $(SCANNERS)
	@rm -rf $(BUILD)/$(DIST) && mkdir -p $(BUILD)/$(DIST)/generated/dsl
	{ test -e .git && git ls-files -z || find $(DISTRIBUTED) -type f ! -name '*.pyc' -print0; } | \
		tar -c --null -T - | tar -x -C $(BUILD)/$(DIST)
	cp $^ $(^:.c=.h) $(BUILD)/$(DIST)/generated/dsl
	tar -czf $(BUILD)/$(DIST).tar.gz --owner=0 --group=0 --sort=name -C $(BUILD) $(DIST)
	@rm -rf $(BUILD)/$(DIST)
	@echo "The tarball is $(BUILD)/$(DIST).tar.gz"
