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
DOCUMENTS = README.md SECURITY.md NOTICE $(sort $(shell find docs examples -type f))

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
check-system check-ship: export OUTGATE_BUILD = $(BUILD)
