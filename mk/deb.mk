# `make deb` builds a Debian package in $(BUILD)/deb, from a copy of the source.

DEB_TREE = $(BUILD)/deb/outgate-$(VERSION)
DEB_SOURCES = GNUmakefile NOTICE $(wildcard README.md) base dns docs examples gateway man mk netns \
	packaging policy

# Not under $(BUILD), where every file is searched at each start of make.
FRESH_ROOT ?= /var/tmp/outgate-fresh-root

.PHONY: deb check-ship check-fresh

deb:
	@$(NEED) build deb
	@rm -rf $(BUILD)/deb
	@mkdir -p $(DEB_TREE)
	@cp -a $(DEB_SOURCES) $(DEB_TREE)
	@packaging/debianize $(DEB_TREE) $(VERSION) $(SOURCE_DATE_EPOCH)
	cd $(DEB_TREE) && env -u MAKEFLAGS dpkg-buildpackage --build=binary --no-sign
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
