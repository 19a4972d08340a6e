#!/bin/sh
# The /init of qemu-guest.sh. The addresses are those under "tap" in the output of
# `outgate create --tap`, and are the same for every task. There is no DHCP.

export PATH=/bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
modprobe -a virtio_pci virtio_net

# Nobody else has these addresses, and IPv6 would be unusable while the kernel made sure.
echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad
ip link set lo up
ip link set eth0 up
ip address add 198.18.0.2/30 dev eth0
ip route add default via 198.18.0.1
ip address add fd6f:7574::2/126 dev eth0
ip route add default via fd6f:7574::1
echo "nameserver 198.18.0.1" >/etc/resolv.conf

/workload
reboot -f
