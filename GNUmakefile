# `make` builds build/outgate. The other targets are in mk/, one file a topic.
# CC, CPPFLAGS, CFLAGS and LDFLAGS are the packager's; what outgate needs is added to them.

-include local.mk

BUILD ?= build
PKG_CONFIG ?= pkg-config
CPPFLAGS ?= -D_FORTIFY_SOURCE=2
CFLAGS ?= -O2 -g

LIBRARIES := libevent_core libmnl libnftnl ldns libssl libcrypto jansson zlib yaml-0.1 libidn2 \
	libpsl libseccomp
# Asked for once, and only when a recipe needs them: `make check` may first have to install them.
LIBRARY_CFLAGS = $(eval LIBRARY_CFLAGS := \
	$(shell $(PKG_CONFIG) --cflags $(LIBRARIES)))$(LIBRARY_CFLAGS)
LIBRARY_LIBS = $(eval LIBRARY_LIBS := $(shell $(PKG_CONFIG) --libs $(LIBRARIES)))$(LIBRARY_LIBS)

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

$(BUILD)/outgate: $(OBJECTS)
	@echo "  LD  $@"
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(ARCHIVE): $(filter-out %/cli/main.o,$(OBJECTS))
	@rm -f $@
	@$(AR) rcsT $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC  $@"
	@$(COMPILE) -c -o $@ $<

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD) -name base-tree -prune -o -name '*.d' -print 2>/dev/null)
