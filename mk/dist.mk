# `make dist` and `make rpm`: one program that has its libraries inside, for other distributions and
# machines than this one. See docs/install.md.

MACHINES ?= x86_64 aarch64
DIST := $(BUILD)/dist
TARBALLS := $(MACHINES:%=$(DIST)/outgate-$(VERSION)-linux-%.tar.gz)

# In a recipe whose stem is the machine. Nothing of the caller's flags or paths gets into the
# program, and the man pages come from this machine's own build.
portable = $(MAKE) --no-print-directory BUILD=$(DIST)/$* DESCRIBE=$(DESCRIBE) \
	CC=$(DIST)/$*/sysroot/tools/cc PKG_CONFIG=$(DIST)/$*/sysroot/tools/pkg-config \
	CPPFLAGS=-D_FORTIFY_SOURCE=2 CFLAGS=-O2 LDFLAGS=-s DELAYED=libcurl \
	LDLIBS='-lssl -lcrypto -lmnl -lidn2 -lunistring -lpthread -ldl -lrt'
# $(call stage,FOLDER,PREFIX,VARIABLES)
stage = rm -rf $(1) && $(portable) DESTDIR=$(abspath $(1)) PREFIX=$(2) $(3) install >/dev/null && \
	cp -R $(DIST)/$*/sysroot/licences $(1)$(2)/share/doc/outgate/

.PHONY: dist rpm FORCE

dist rpm:
	@$(NEED) build dist
	@$(MAKE) --no-print-directory $(JOBS) $(if $(filter dist,$@),$(TARBALLS),$(MACHINES:%=rpm-%))
	@cd $(DIST) && find . -maxdepth 1 -name 'outgate-$(VERSION)-*' -printf '%P\n' | LC_ALL=C sort | \
		xargs sha256sum >SHA256SUMS
	@cat $(DIST)/SHA256SUMS

$(DIST)/%/sysroot/made: packaging/dist/sysroot packages/build.txt
	@rm -rf $(DIST)/$*
	packaging/dist/sysroot $* $(@D)
	@touch $@

$(DIST)/%/outgate: $(DIST)/%/sysroot/made $(DESCRIBE) FORCE
	+@$(portable) all manual

$(DIST)/outgate-$(VERSION)-linux-%.tar.gz: $(DIST)/%/outgate FORCE
	+@$(call stage,$(DIST)/$*/tarball,/usr/local)
	@tar -C $(DIST)/$*/tarball/usr --format=gnu --sort=name --owner=0 --group=0 --numeric-owner \
		--mode=u=rwX,go=rX --mtime=@$(SOURCE_DATE_EPOCH) \
		--transform 's,^local,$(@F:.tar.gz=),S' -cf $(@:.gz=) local
	@gzip -9nf $(@:.gz=)

rpm-%: $(DIST)/%/outgate FORCE
	+@$(call stage,$(DIST)/$*/rpm/staged,/usr,CNIDIR=/usr/libexec/cni)
	@SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) rpmbuild -bb --quiet --target $* \
		--dbpath $(abspath $(DIST)/$*/rpm/database) \
		--define '_topdir $(abspath $(DIST)/$*/rpm)' --define '_rpmdir $(abspath $(DIST))' \
		--define 'staged $(abspath $(DIST)/$*/rpm/staged)' --define 'outgate_version $(VERSION)' \
		packaging/outgate.spec

# --------------------------------------------------------------------------------------------------
# What `make check-ship` runs the tarballs on: a root with little but a C library and bubblewrap.

ROOTS := $(BUILD)/roots
BARE := libc6 busybox-static bubblewrap libcap2 libselinux1 libpcre2-8-0

.PHONY: ship-roots check-floor

ship-roots: $(patsubst %,$(ROOTS)/%/made,bullseye-amd64 bookworm-arm64 el9) \
	build/guest-bullseye/vmlinuz build/guest-bookworm-arm64/vmlinuz

$(ROOTS)/%/made:
	@rm -rf $(@D)
	scripts/sysroot $(subst -, ,$*) $(@D) $(BARE)
	@touch $@

# The glibc 2.34 and the kernel's headers of Enterprise Linux 9.
$(ROOTS)/el9/made:
	$(MICROMAMBA) create --quiet --yes --prefix $(abspath $(@D)) --override-channels \
		--channel conda-forge sysroot_linux-64=2.34
	@touch $@

# --------------------------------------------------------------------------------------------------
# The source on the floor: gcc 11, that glibc, and Debian 11's libraries, which are as old as those
# of Ubuntu 22.04, RHEL 9 and Amazon Linux 2023, or older. Only OpenSSL is Debian 12's.

OLD := $(abspath $(ROOTS)/old-libraries)
OLD_LIB := $(OLD)/usr/lib/x86_64-linux-gnu
FLOOR_TESTS ?= $(addprefix tests/system/,worker dns netns)

$(ROOTS)/old-libraries/made:
	@rm -rf $(@D)
	scripts/sysroot bullseye amd64 $(@D) libevent-core-2.1-7 libidn2-0 libjansson4 libldns3 libmnl0 \
		libnftnl11 libnghttp2-14 libpsl5 libseccomp2 libyaml-0-2 zlib1g libssl1.1 libunistring2 \
		libncursesw6 libtinfo6 libcurl4 $$(grep -- -dev packages/build.txt | grep -v 'libc6\|libssl')
	scripts/sysroot bookworm amd64 $(@D) libssl3 libssl-dev
	cp -P $(@D)/lib/*/* $(OLD_LIB)
	@touch $@

$(BUILD)/floor/outgate: $(ROOTS)/old-libraries/made $(ROOTS)/el9/made FORCE
	+@$(MAKE) --no-print-directory BUILD=$(@D) WERROR=1 LIBRARY_CFLAGS= \
		CC='$(CCACHE) gcc-11 --sysroot=$(abspath $(wildcard $(ROOTS)/el9/*/sysroot))' \
		PKG_CONFIG='env PKG_CONFIG_SYSROOT_DIR=$(OLD) PKG_CONFIG_PATH=$(OLD_LIB)/pkgconfig pkg-config' \
		CPPFLAGS='-isystem $(OLD)/usr/include -isystem $(OLD)/usr/include/x86_64-linux-gnu' \
		CFLAGS='-O0 -Wno-maybe-uninitialized' LDFLAGS='-Wl,--disable-new-dtags,-rpath,$(OLD_LIB)'

check-floor:
	@$(NEED) $(CHECK_PACKAGES) floor
	@$(MAKE) --no-print-directory $(JOBS) $(BUILD)/floor/outgate
	OUTGATE=$(BUILD)/floor/outgate $(PYTEST) $(FLOOR_TESTS) $(PYTEST_FLAGS)
