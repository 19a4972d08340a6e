#include "netns/sysctl.h"

#include "base/file.h"
#include "base/memory.h"

#define NET "/proc/sys/net/"

/* A new namespace inherits many of the host's settings. Each of these is private to it. */
static const struct {
	const char *path, *value;
} gateway_settings[] = {
	{ NET "ipv4/conf/all/forwarding", "0" },
	{ NET "ipv4/conf/default/forwarding", "0" },
	{ NET "ipv6/conf/all/forwarding", "0" },
	{ NET "ipv6/conf/all/disable_ipv6", "0" },
	{ NET "ipv6/conf/default/accept_ra", "0" },
	/* A guest has to ask for the gateway's MAC. */
	{ NET "ipv4/conf/all/arp_ignore", "0" },
	{ NET "ipv4/conf/default/arp_ignore", "0" },
	/* Every refusal gets its ICMP error. */
	{ NET "ipv4/icmp_ratemask", "0" },
	{ NET "ipv6/icmp/ratemask", "\n" },
	{ NET "core/somaxconn", "16384" },
	/* A connection starts with a small window, even in the backlog. The worker widens it. */
	{ NET "ipv4/tcp_rmem", "4096 8192" },
	/* The link loses nothing, and pacing would only slow it. */
	{ NET "ipv4/tcp_congestion_control", "reno" },
	{ NET "ipv4/tcp_slow_start_after_idle", "0" },
};

int sysctl_set_gateway(struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(gateway_settings); i++)
		if (file_write(gateway_settings[i].path, gateway_settings[i].value, err) < 0 &&
		    errno != ENOENT)
			return error_prefix(err, "the fence's namespace needs a writable " NET
						 " (in a container, unmask /proc/sys)");
	return 0;
}

/* Lets ping work without a capability, so that it is refused and logged like any other attempt. */
int sysctl_set_sandbox(struct error *err)
{
	static const char path[] = NET "ipv4/ping_group_range";
	/* Both ends of the range must be mapped in the caller's user namespace. */
	auto_free char *own_group = mem_printf("%u %u", getegid(), getegid());

	if (file_write(path, "0 2147483647", err) < 0 && file_write(path, own_group, err) < 0 &&
	    errno != EINVAL && errno != EROFS)
		return -1;
	/* Else each upload that a server does not read would wait with megabytes in the sandbox. */
	if (file_write(NET "ipv4/tcp_notsent_lowat", "524288", err) < 0 && errno != EROFS)
		return -1;
	return 0;
}
