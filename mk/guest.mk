# The kernel of the tests' qemu guests. tests/runtimes/guest.py looks for it here.

.PHONY: guest-kernel

check-runtimes: guest-kernel

# Where this fails, the other runtimes are still tested, and qemu and gVisor are reported as not run.
guest-kernel:
	-@$(MAKE) --no-print-directory --silent build/guest/vmlinuz

build/guest/vmlinuz:
	@$(NEED) guest
	scripts/guest-kernel $(@D)
