# protobuf-c's compiler makes the code for pprof's messages. It runs here, also in a cross build.
PROTOC_C ?= protoc-c
PROFILE_CODE := $(BUILD)/generated/profile.pb-c

$(PROFILE_CODE).c $(PROFILE_CODE).h &: tools/export/profile.proto
	@mkdir -p $(@D)
	$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/obj/tools/export/pprof.o $(BUILD)/lint/tools/export/pprof.c.tidy: $(PROFILE_CODE).h
