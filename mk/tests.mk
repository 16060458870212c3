# The Criterion runner, and the programs that its tests record.
TEST_OBJECTS := $(call objects,tests/support/*.c tests/unit/*.c tests/e2e/*.c)
WORKLOADS := $(patsubst tests/workloads/%.c,$(BUILD)/workloads/%,$(wildcard tests/workloads/*.c))
WORKLOAD_FLAGS := -O1 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls
TEST_JOBS ?= 2
# These suites mostly run other programs, or repeat what others do, so sanitizers leave them out.
# TSan also leaves out those that are about parsing and encoding, not threads.
UNTHREADED := |cfi|cli|dump|events|format|header|merge|names|pipeline|read_damage|record_options|refusals
TEST ?= $(if $(SANITIZE),!(attrs|docs|linking|page|page_figures$(if $(findstring thread,$(SANITIZE)),$(UNTHREADED)))/*)

$(BUILD)/tools.a: $(filter-out %/tools/main.o,$(TOOL_OBJECTS))
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/ringspool-tests: $(TEST_OBJECTS) $(BUILD)/tools.a $(BUILD)/core.a
	$(LINK) -o $@ $^ $(CORE_LIBS) $(TOOL_LIBS) $(shell $(PKG_CONFIG) --libs criterion)

# Never sanitized: tests count these programs' system calls and name their frames.
$(BUILD)/workloads/%: tests/workloads/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -I. $(WARNINGS) $(WORKLOAD_FLAGS) -pthread -o $@ $<

.PHONY: test test-programs
test-programs: $(BUILD)/ringspool $(BUILD)/ringspool-tests $(WORKLOADS)

test: test-programs
	$(if $(SANITIZE),scripts/with-sanitizer-logs) scripts/with-tracefs \
		$(BUILD)/ringspool-tests --jobs $(TEST_JOBS) --timeout 240 \
		$(if $(TEST),--filter '$(TEST)')

-include $(TEST_OBJECTS:.o=.d)
