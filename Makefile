# `make` builds build/ringspool; `make test` runs the tests (TEST=suite/* picks some).
# BUILD names another output folder, and SANITIZE a list for -fsanitize.
VERSION := 1.0.0
RELEASE_DATE := 2026-12-25
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

CORE_PACKAGES := liburing libzstd liblzma libelf libdw libtraceevent zlib
TOOL_PACKAGES := json-c libprotobuf-c

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wpointer-arith \
	-Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough $(if $(WERROR),-Werror)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
PACKAGE_FLAGS := $(patsubst -I%,-isystem %,\
	$(shell $(PKG_CONFIG) --cflags $(CORE_PACKAGES) $(TOOL_PACKAGES)))
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DRS_VERSION='"$(VERSION)"' \
	-DRS_RELEASE_DATE='"$(RELEASE_DATE)"' -I. -Icore/include -isystem $(BUILD)/generated \
	$(PACKAGE_FLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(WARNINGS) -pthread -fPIC -fvisibility=hidden \
	$(CFLAGS) $(SANITIZER_FLAGS) -MMD -MP
# The given flags, if the compiler takes them.
if_supported = $(shell $(CC) $(1) -E -x c /dev/null >/dev/null 2>&1 && echo $(1))
# gcc's shared UBSan runtime ignores log_path when ASan's is loaded too.
SANITIZER_RUNTIME := $(if $(findstring undefined,$(SANITIZE)),\
	$(call if_supported,-static-libasan -static-libubsan))
LINK = $(CC) -pthread $(CFLAGS) $(SANITIZER_FLAGS) $(SANITIZER_RUNTIME) $(LDFLAGS)
CORE_LIBS := $(shell $(PKG_CONFIG) --libs $(CORE_PACKAGES)) -liberty
TOOL_LIBS := $(shell $(PKG_CONFIG) --libs $(TOOL_PACKAGES)) -lm

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(wildcard $(1))))
CORE_OBJECTS := $(call objects,uring/*.c core/*/*.c)
TOOL_OBJECTS := $(call objects,tools/*.c tools/*/*.c) $(BUILD)/obj/$(BUILD)/generated/profile.pb-c.o

SONAME := libringspool.so.$(firstword $(subst ., ,$(VERSION)))
SHARED_LIBRARY := libringspool.so.$(VERSION)
LIBRARIES := $(BUILD)/$(SHARED_LIBRARY) $(BUILD)/libringspool.a

.DELETE_ON_ERROR:
.PHONY: all clean
all: $(BUILD)/ringspool $(LIBRARIES)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/core.a: $(CORE_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/ringspool: $(TOOL_OBJECTS) $(BUILD)/core.a
	$(LINK) -o $@ $^ $(CORE_LIBS) $(TOOL_LIBS)

clean:
	$(RM) -r $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(CORE_OBJECTS:.o=.d) $(TOOL_OBJECTS:.o=.d)
