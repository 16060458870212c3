# `make test-guest` runs tests/guest inside scripts/guest. TEST=suite/* picks some, and
# GUEST_KERNEL names the Debian release whose kernel runs them.
GUEST_TEST_OBJECTS := $(call objects,tests/support/harness.c tests/guest/*.c)
GUEST_WORKLOADS := $(addprefix $(BUILD)/workloads/,numbered check-numbered older-kernel spin)
GUEST_CPUS ?= 64

$(BUILD)/ringspool-guest-tests: $(GUEST_TEST_OBJECTS) $(BUILD)/core.a
	$(LINK) -o $@ $^ $(CORE_LIBS) $(TOOL_LIBS) $(shell $(PKG_CONFIG) --libs criterion)

# One test at a time: they change the whole machine.
guest_tests = $(1)/ringspool-guest-tests --jobs 1 --timeout 900 --color=never --filter '$(2)'
in_guest = scripts/guest $(1) --timeout 3600 -- $(call guest_tests,$(BUILD),$(2))
TWO_CPUS := --cpus 2 --smt 1 --packages 1 --nodes 1

.PHONY: guest-programs test-guest $(addprefix test-guest-,small large kernels 5.10 6.12 arm64)
guest-programs: $(BUILD)/ringspool $(BUILD)/ringspool-guest-tests $(GUEST_WORKLOADS)

ifdef TEST
test-guest: guest-programs
	$(call in_guest,--cpus $(GUEST_CPUS) $(addprefix --kernel ,$(GUEST_KERNEL)),$(TEST))
else
test-guest: test-guest-large test-guest-small
endif

# Emulating many CPUs is slow, so the tests that gain nothing from them get a small machine.
test-guest-small: guest-programs
	$(call in_guest,--cpus 4,!(scale|limits|kernel|pmu|from_arm)/*)

test-guest-large: guest-programs
	$(call in_guest,--cpus $(GUEST_CPUS),@(scale|limits)/*)

test-guest-kernels: test-guest-5.10 test-guest-6.12

test-guest-5.10: guest-programs
	$(call in_guest,$(TWO_CPUS) --kernel bullseye,kernel/*)

test-guest-6.12: guest-programs
	$(call in_guest,$(TWO_CPUS) --kernel trixie,@(kernel/*|advice/io_uring*))

# It runs what `scripts/cross-aarch64 guest-programs` has built, then reads the recordings here.
ARM_BUILD := $(CURDIR)/build-aarch64
test-guest-arm64: guest-programs
	$(RM) -r $(ARM_BUILD)/share
	scripts/guest --arch arm64 $(TWO_CPUS) --share $(ARM_BUILD)/share -- \
		$(call guest_tests,$(ARM_BUILD),pmu/*)
	ARM_BUILD=$(ARM_BUILD) SHARE=$(ARM_BUILD)/share $(call guest_tests,$(BUILD),from_arm/*)

-include $(GUEST_TEST_OBJECTS:.o=.d)
