#!/bin/sh
# A virtual machine whose only network is the gateway. The task ends when qemu does.
#
#     examples/qemu-guest.sh KERNEL INITRAMFS [OPTION...]
#
# The options are those of `outgate create`, such as --allow example.com. The initramfs holds
# busybox, the virtio modules, and qemu-guest-init.sh as /init, which runs /workload.
# ACCEL=kvm replaces software emulation.
set -eu

kernel=$1 initramfs=$2
shift 2
exec outgate create --tap "$@" -- \
	qemu-system-x86_64 -accel "${ACCEL:-tcg}" -m 256 -nodefaults -display none -no-reboot \
	-serial stdio -kernel "$kernel" -initrd "$initramfs" -append "console=ttyS0 quiet panic=-1" \
	-netdev tap,id=net,fd=3 -device virtio-net-pci,netdev=net,romfile=
