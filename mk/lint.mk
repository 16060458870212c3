# `make -j lint` checks all code, and leaves a stamp for each file that passed.
LINT_FOLDERS := $(wildcard uring core tools tests examples scripts .ci)
LINT_C = $(shell find $(LINT_FOLDERS) -name '*.[ch]' -type f)
LINT_SHELL = $(shell grep -rlIE '^(\#!.*[/ ](ba)?sh$$|\# shellcheck shell=)' $(LINT_FOLDERS))
lint_stamps = $(patsubst %,$(BUILD)/lint/%.$(1),$(2))

.PHONY: lint
ifneq ($(filter lint,$(MAKECMDGOALS)),)
LINT_TIDY_STAMPS := $(call lint_stamps,tidy,$(filter %.c,$(LINT_C)))
lint: $(call lint_stamps,format,$(LINT_C)) $(call lint_stamps,shell,$(LINT_SHELL)) \
	$(LINT_TIDY_STAMPS)
	scripts/check-includes
-include $(LINT_TIDY_STAMPS:=.d)
endif

$(BUILD)/lint/%.format: % .clang-format
	@mkdir -p $(@D)
	clang-format --dry-run --Werror $<
	@touch $@

$(BUILD)/lint/%.shell: %
	@mkdir -p $(@D)
	shellcheck --external-sources $<
	@touch $@

# The analyzer's default search is several times as deep, and takes most of CI's time.
LINT_DEPTH := -Xclang -analyzer-config -Xclang max-nodes=30000

# Its output is shown on failure only: it counts the warnings that it suppressed in system headers.
$(BUILD)/lint/%.tidy: % .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) -MM -MP -MT $@ -MF $@.d $<
	clang-tidy --quiet $< -- $(SOURCE_FLAGS) $(CPPFLAGS) $(LINT_DEPTH) >$@.log 2>&1 || \
		{ cat $@.log; exit 1; }
	@mv $@.log $@
