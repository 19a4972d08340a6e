# The kernel of the tests' qemu guests. tests/runtimes/guest.py looks for it here.

check-runtimes: build/guest/vmlinuz

build/guest/vmlinuz:
	@$(NEED) guest
	scripts/guest-kernel $(@D)
