# `make deb` builds a Debian package in $(BUILD)/deb. The rest tries a release: see docs/testing.md.

# Not under $(BUILD), where every file is searched at each start of make.
FRESH_ROOT ?= /var/tmp/outgate-fresh-root

.PHONY: deb check-ship check-fresh

deb:
	@$(NEED) build deb
	@rm -rf $(BUILD)/deb
	packaging/build-deb $(BUILD)/deb $(VERSION) $(SOURCE_DATE_EPOCH)
	@ls $(BUILD)/deb/*.deb

# The slow tests of installing. The lab hides dpkg's list of packages, so they get a copy.
check-ship: deb build/guest/vmlinuz
	@$(NEED) lab ship ship-slow guest
	@$(MAKE) --no-print-directory $(JOBS) all
	@cp /var/lib/dpkg/status $(BUILD)/deb/
	OUTGATE=$(BUILD)/outgate $(PYTEST) -v tests/ship $(PYTEST_FLAGS)

# HEAD, on a Debian 12 that has only git and make.
check-fresh:
	@$(NEED) fresh
	scripts/fresh-root $(FRESH_ROOT) sh -c 'make demo && make check'
