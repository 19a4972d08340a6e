# Man pages and completion, from the table of commands and from docs/.

VERSION := $(shell sed -n 's/.*OUTGATE_VERSION "\(.*\)"/\1/p' gateway/version.h)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || stat -c %Y gateway/version.h)

SHARE := $(BUILD)/share
CC_FOR_BUILD ?= cc
PKG_CONFIG_FOR_BUILD ?= pkg-config
machine_of = $(firstword $(subst -, ,$(shell $(1) -dumpmachine 2>/dev/null)))
IS_CROSS := $(filter-out $(call machine_of,$(CC)),$(call machine_of,$(CC_FOR_BUILD)))
DESCRIBE := $(BUILD)/$(if $(IS_CROSS),for-build/)packaging/describe
MAN_PAGES := $(addprefix $(SHARE)/,outgate.1 outgate-policy.5 outgate-log.5)
COMPLETIONS := $(SHARE)/outgate.bash $(SHARE)/outgate.zsh

# $(call with_table,FORM) prints $<, with that form of the table in place of its marker.
with_table = $(DESCRIBE) $(1) >$@.table && sed -e '/^.@TABLE@$$/{r $@.table' -e 'd;}' $<
# $(call roff,SUMMARY)
roff = packaging/man-page $(@F) '$(1)' $(VERSION) $(SOURCE_DATE_EPOCH) $< man/see-also.md >$@

.PHONY: manual

manual: $(MAN_PAGES) $(COMPLETIONS)

$(MAN_PAGES) $(COMPLETIONS) $(SHARE)/outgate.md: | $(SHARE)
$(MAN_PAGES): packaging/man-page packaging/man-page.awk man/see-also.md gateway/version.h

$(SHARE):
	@mkdir -p $@

$(BUILD)/packaging/describe: %: %.o $(filter-out %/cli/main.o,$(OBJECTS))
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

# A cross build compiles the table once more, for the machine that it runs on.
$(BUILD)/for-build/packaging/describe: $(OBJECTS) packaging/describe.c
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/for-build CC='$(CC_FOR_BUILD)' CPPFLAGS= CFLAGS= \
		LDFLAGS= LDLIBS= PKG_CONFIG='$(PKG_CONFIG_FOR_BUILD)' $@

$(COMPLETIONS): $(SHARE)/outgate.%: packaging/completion/outgate.% $(DESCRIBE)
	@$(call with_table,$*) >$@

$(SHARE)/outgate.md: man/outgate.md $(DESCRIBE)
	@$(call with_table,manual) >$@

$(SHARE)/outgate.1: $(SHARE)/outgate.md
	@$(call roff,an egress gateway for sandboxes)

$(SHARE)/outgate-policy.5: docs/policy.md
	@$(call roff,what may leave a sandbox)

$(SHARE)/outgate-log.5: docs/log.md
	@$(call roff,the record of what a sandbox tried)

# --------------------------------------------------------------------------------------------------
# `make install` and `make uninstall`. Nothing that is installed is switched on. See docs/install.md.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/outgate
CNIDIR ?= $(PREFIX)/lib/cni
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions
INSTALL ?= install

PIECES = $(DATADIR)/outgate
DOCUMENTS = README.md CHANGELOG.md SECURITY.md NOTICE $(sort $(shell find docs examples -type f))

# The one list of what is installed. $(1) names a function of MODE, SOURCE and TARGET.
define each_installed
$(call $(1),755,$(BUILD)/outgate,$(BINDIR)/outgate)
$(call $(1),644,$(SHARE)/outgate.1,$(MANDIR)/man1/outgate.1)
$(call $(1),644,$(SHARE)/outgate-policy.5,$(MANDIR)/man5/outgate-policy.5)
$(call $(1),644,$(SHARE)/outgate-log.5,$(MANDIR)/man5/outgate-log.5)
$(call $(1),644,$(SHARE)/outgate.bash,$(BASHDIR)/outgate)
$(call $(1),644,$(SHARE)/outgate.zsh,$(ZSHDIR)/_outgate)
$(call $(1),644,packaging/apparmor.in,$(PIECES)/apparmor/outgate)
$(call $(1),644,packaging/oci-hook.json.in,$(PIECES)/hooks.d/outgate.json)
$(call $(1),644,packaging/cni.conflist,$(PIECES)/net.d/00-outgate.conflist)
$(foreach file,$(DOCUMENTS),
$(call $(1),$$(test -x $(file) && echo 755 || echo 644),$(file),$(DOCDIR)/$(file)))
endef

install_one = @$(INSTALL) -D -m $(1) $(2) "$(DESTDIR)$(3)" \
	$(if $(filter %.in,$(2)),&& sed -i 's|@BINDIR@|$(BINDIR)|' "$(DESTDIR)$(3)")
uninstall_one = @rm -f "$(DESTDIR)$(3)"

.PHONY: install uninstall

install: all manual
	$(call each_installed,install_one)
	@$(INSTALL) -d "$(DESTDIR)$(CNIDIR)"
	@ln -sfr "$(DESTDIR)$(BINDIR)/outgate" "$(DESTDIR)$(CNIDIR)/outgate"
	@echo "Installed $(DESTDIR)$(BINDIR)/outgate. Try: outgate doctor"

uninstall:
	$(call each_installed,uninstall_one)
	@rm -f "$(DESTDIR)$(CNIDIR)/outgate"
	@for folder in "$(DESTDIR)$(PIECES)" "$(DESTDIR)$(DOCDIR)"; do \
		[ ! -d "$$folder" ] || find "$$folder" -type d -empty -delete; \
	done

CHECK_PACKAGES += ship

check-system: manual
check-system check-ship: export LAB_BUILD = $(BUILD)

# --------------------------------------------------------------------------------------------------
# `make deb` builds a Debian package in $(BUILD)/deb. The rest tries a release: see docs/testing.md.

.PHONY: deb check-ship

deb:
	@$(NEED) build deb
	@rm -rf $(BUILD)/deb
	packaging/build-deb $(BUILD)/deb $(VERSION) $(SOURCE_DATE_EPOCH)
	@ls $(BUILD)/deb/*.deb

# The slow tests of installing. The lab hides dpkg's list of packages, so they get a copy.
check-ship: deb rpm dist ship-roots build/guest/vmlinuz
	@$(NEED) lab ship ship-slow guest
	@$(MAKE) --no-print-directory $(JOBS) all
	@cp /var/lib/dpkg/status $(BUILD)/deb/
	OUTGATE=$(BUILD)/outgate $(PYTEST) -v tests/ship $(PYTEST_FLAGS)

include mk/fresh.mk
