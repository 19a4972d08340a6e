# `make` builds build/outgate. The other targets are in mk/: tests, lint and release.
# CC, CPPFLAGS, CFLAGS, LDFLAGS and LDLIBS are the packager's; what outgate needs is added to them.

-include local.mk

BUILD ?= build
PKG_CONFIG ?= pkg-config
CPPFLAGS ?= -D_FORTIFY_SOURCE=2
CFLAGS ?= -O2 -g

# The loader searches them in this order at every start, so those with the most symbols come first.
LIBRARIES := libcrypto libssl ldns libevent_core libmnl libnftnl jansson zlib yaml-0.1 libidn2 \
	libpsl libnghttp2 libseccomp
# Only `watch` and `agent` need these, so a machine may lack them.
OPTIONAL_LIBRARIES := ncursesw libcurl
# Asked for once, and only when a recipe needs them: `make check` may first have to install them.
LIBRARY_CFLAGS = $(eval LIBRARY_CFLAGS := \
	$(shell $(PKG_CONFIG) --cflags $(LIBRARIES)))$(LIBRARY_CFLAGS)
LIBRARY_LIBS = $(eval LIBRARY_LIBS := \
	$(shell $(PKG_CONFIG) --libs $(LIBRARIES) $(OPTIONAL_LIBRARIES)) $(LDLIBS))$(LIBRARY_LIBS)

if_supported = $(shell $(CC) -Werror $(1) -E -x c /dev/null >/dev/null 2>&1 && echo $(1))

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wpointer-arith \
	-Wimplicit-fallthrough -Wno-missing-field-initializers -Wno-unused-parameter \
	$(if $(WERROR)$(CI),-Werror)
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -fno-strict-aliasing \
	-fno-delete-null-pointer-checks $(call if_supported,-ftrivial-auto-var-init=zero)
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -iquote . $(LIBRARY_CFLAGS)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS)

# The stub is a program of its own.
SOURCES := $(sort $(shell find base policy dns netns gateway -name '*.c' ! -path '*/stub/*'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
# All but main(), for the tests to link against.
ARCHIVE := $(BUILD)/liboutgate.a

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/outgate

# What is loaded at its first call; see base/delayed.h. With `DELAYED=`, all are linked as usual.
ifneq ($(filter-out %x32 %ilp32,$(filter x86_64-% aarch64-%,$(shell $(CC) -dumpmachine))),)
DELAYED ?= libcrypto libssl ldns libnftnl yaml-0.1 libidn2 libpsl libnghttp2 $(OPTIONAL_LIBRARIES)
endif

$(BUILD)/outgate: $(filter-out %/base/delayed.o,$(OBJECTS)) $(BUILD)/delayed.o
$(BUILD)/outgate-undelayed: $(OBJECTS)
$(BUILD)/outgate $(BUILD)/outgate-undelayed:
	@echo "  LD  $@"
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(BUILD)/delayed.o: base/delayed.c mk/delayed-functions $(OBJECTS)
	@CC='$(CC)' PKG_CONFIG='$(PKG_CONFIG)' mk/delayed-functions '$(DELAYED)' \
		'$(OPTIONAL_LIBRARIES)' $(OBJECTS) >$(@:.o=.inc)
	@$(COMPILE) -fno-lto $$(test -s $(@:.o=.inc) && echo '-DDELAYED_LIST="$(@:.o=.inc)"') \
		-MF /dev/null -c -o $@ $<

$(ARCHIVE): $(filter-out %/cli/main.o,$(OBJECTS))
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC  $@"
	@$(COMPILE) -c -o $@ $<

# Distributions add this function to older releases of nghttp2, so no version tells of it.
$(BUILD)/gateway/worker/io/http2_session.o: private LANGUAGE += $(shell \
	$(CC) $(LIBRARY_CFLAGS) $(CPPFLAGS) -include nghttp2/nghttp2.h -E -x c /dev/null | \
	grep nghttp2_option_set_stream_reset_rate_limit >/dev/null && echo -DNGHTTP2_RATIONS_RESETS)

clean:
	rm -rf $(BUILD)

# --------------------------------------------------------------------------------------------------
# The files in policy/presets/ become a table that policy/load/presets.c includes.

LANGUAGE += -iquote $(BUILD)/generated

$(BUILD)/generated/presets.inc: $(sort $(wildcard policy/presets/*.policy)) policy/presets \
		policy/presets/embed.awk
	@mkdir -p $(@D)
	@awk -f policy/presets/embed.awk $(filter %.policy,$^) >$@

$(BUILD)/policy/load/presets.o tidy/policy/load/presets lint-types: $(BUILD)/generated/presets.inc

# --------------------------------------------------------------------------------------------------
# The files in gateway/options/profile/builtin/ become a table that
# gateway/options/profile/source.c includes.

$(BUILD)/generated/profiles.inc: $(sort $(wildcard gateway/options/profile/builtin/*.profile)) \
		gateway/options/profile/builtin
	@mkdir -p $(@D)
	@for file in $(filter %.profile,$^); do \
		echo "{ \"$$(basename $$file .profile)\","; \
		sed 's/["\\]/\\&/g; s/.*/"&\\n"/' $$file; \
		echo "},"; \
	done >$@

$(BUILD)/gateway/options/profile/source.o tidy/gateway/options/profile/source lint-types: \
	$(BUILD)/generated/profiles.inc

# --------------------------------------------------------------------------------------------------
# The sandbox's first program, which outgate carries inside itself. It may need nothing but libc, so
# it is never instrumented.

STUB := $(BUILD)/stub
STUB_OBJECT := $(BUILD)/gateway/runtime/bwrap/stub_image.o
uninstrumented = $(filter-out -fsanitize% -fprofile% -fcoverage% --coverage,$(1))

STUB_SOURCES := $(wildcard gateway/runtime/bwrap/stub/*.c)

$(STUB): $(STUB_SOURCES) $(wildcard gateway/runtime/bwrap/stub/*.h) base/cleanup.h \
		base/descriptors.h base/linux.h
	@mkdir -p $(@D)
	@echo "  CC  $@"
	@$(call uninstrumented,$(LINK) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS)) -s -o $@ \
		$(STUB_SOURCES) $(LDLIBS)

$(STUB_OBJECT): $(STUB)
$(STUB_OBJECT): private LANGUAGE += -DSTUB_IMAGE='"$(STUB)"'

# --------------------------------------------------------------------------------------------------
# The assembler takes these files in, unseen by the compiler's list of dependencies.

$(BUILD)/gateway/runtime/bwrap/held/keeper/names.o: gateway/runtime/bwrap/held/keeper/names.list
$(BUILD)/gateway/runtime/bwrap/trust_cover.o: gateway/runtime/bwrap/sitecustomize.py

# The assembler reads the report's template, style and script, unseen by the compiler's -MMD.
$(BUILD)/gateway/tools/log/report/page.o: $(wildcard gateway/tools/log/report/page/*)

include mk/tests.mk mk/lint.mk mk/release.mk mk/dist.mk mk/cluster.mk
-include $(shell find $(BUILD) -name base-tree -prune -o -type f -name '*.d' -print 2>/dev/null)
