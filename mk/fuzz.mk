# `make fuzz` runs libFuzzer on each target in tests/fuzz, with ASan and UBSan. It needs clang. What
# it learns stays in $(FUZZ_BUILD) for the next run, and an input that fails is left there too.
FUZZ_SECONDS ?= 20
FUZZ_SEED ?= 1
FUZZ_BUILD ?= build-fuzz
FUZZ_TARGETS := reader binaries

$(FUZZ_TARGETS:%=$(BUILD)/fuzz-%): $(BUILD)/fuzz-%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/tools.a $(BUILD)/core.a
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(CORE_LIBS) $(TOOL_LIBS)

.PHONY: fuzz
fuzz: $(BUILD)/ringspool $(BUILD)/workloads/spin
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='-O1 -g' \
		SANITIZE=address,undefined,fuzzer-no-link $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/fuzz-%)
	tests/fuzz/make-seeds $(BUILD)/ringspool $(FUZZ_BUILD)/reader-corpus
	tests/fuzz/make-binary-seeds $(BUILD)/workloads/spin $(FUZZ_BUILD)/binaries-corpus
	for target in $(FUZZ_TARGETS); do \
		$(FUZZ_BUILD)/fuzz-$$target -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) \
			-max_len=65536 -timeout=60 -malloc_limit_mb=160 -verbosity=0 -print_funcs=0 \
			-print_final_stats=1 -artifact_prefix=$(FUZZ_BUILD)/ $(FUZZ_BUILD)/$$target-corpus || exit; \
	done

-include $(FUZZ_TARGETS:%=$(BUILD)/obj/tests/fuzz/%.d)
