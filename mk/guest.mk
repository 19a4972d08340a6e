# The kernel of the tests' qemu guests. tests/runtimes/guest.py looks for it here.

.PHONY: guest-kernel

check-runtimes check-stress: guest-kernel

# Where this fails, the other tests still run. check-runtimes reports qemu and gVisor as not run,
# and check-stress fails unless the machine itself can hold 10,000 flows.
guest-kernel:
	-@$(MAKE) --no-print-directory --silent build/guest/vmlinuz

build/guest/vmlinuz:
	@$(NEED) guest
	scripts/guest-kernel $(@D)
