#include "netns/sysctl.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/linux.h"
#include "base/memory.h"

#define NET "/proc/sys/net/"

/* A new namespace inherits many of the host's settings. Each of these is private to it. */
static const struct {
	const char *path, *value;
} gateway_settings[] = {
	{ "ipv4/conf/all/forwarding", "0" },
	{ "ipv4/conf/default/forwarding", "0" },
	{ "ipv6/conf/all/forwarding", "0" },
	{ "ipv6/conf/all/disable_ipv6", "0" },
	{ "ipv6/conf/default/accept_ra", "0" },
	/* A guest has to ask for the gateway's MAC. */
	{ "ipv4/conf/all/arp_ignore", "0" },
	{ "ipv4/conf/default/arp_ignore", "0" },
	/* Every refusal gets its ICMP error. */
	{ "ipv4/icmp_ratemask", "0" },
	{ "ipv6/icmp/ratemask", "\n" },
	{ "core/somaxconn", "16384" },
	/* A connection starts with a small window, even in the backlog. The worker widens it. */
	{ "ipv4/tcp_rmem", "4096 8192" },
	/* The link loses nothing, and pacing would only slow it. */
	{ "ipv4/tcp_congestion_control", "reno" },
	{ "ipv4/tcp_slow_start_after_idle", "0" },
};

/*
 * A /proc caches the `ipv4` of every namespace under one hash, so each task that used the machine's
 * would slow the next. Root can have one of its own, and does unless the machine's is read-only.
 */
int sysctl_open(void)
{
	auto_close int context = fsopen("proc", FSOPEN_CLOEXEC);
	struct statvfs usual;
	int own = -1;

	if (context >= 0 && statvfs(NET, &usual) == 0 && !(usual.f_flag & ST_RDONLY) &&
	    fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		own = fsmount(context, FSMOUNT_CLOEXEC, 0);
	return own >= 0 ? own : open("/proc", O_PATH | O_CLOEXEC);
}

static int set(int proc, const char *name, const char *value, struct error *err)
{
	auto_free char *path = mem_printf("sys/net/%s", name);
	auto_close int fd = openat(proc, path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || file_write_all(fd, cursor_of_text(value)) < 0)
		return error_errno(err, "cannot write " NET "%s", name);
	return 0;
}

int sysctl_set_gateway(int proc, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(gateway_settings); i++)
		if (set(proc, gateway_settings[i].path, gateway_settings[i].value, err) < 0 &&
		    errno != ENOENT)
			return error_prefix(err, "the fence's namespace needs a writable " NET
						 " (in a container, unmask /proc/sys)");
	return 0;
}

/* Lets ping work without a capability, so that it is refused and logged like any other attempt. */
int sysctl_set_sandbox(int proc, struct error *err)
{
	static const char path[] = "ipv4/ping_group_range";
	/* Both ends of the range must be mapped in the caller's user namespace. */
	auto_free char *own_group = mem_printf("%u %u", getegid(), getegid());

	if (set(proc, path, "0 2147483647", err) < 0 && set(proc, path, own_group, err) < 0 &&
	    errno != EINVAL && errno != EROFS)
		return -1;
	/* Else each upload that a server does not read would wait with megabytes in the sandbox. */
	if (set(proc, "ipv4/tcp_notsent_lowat", "524288", err) < 0 && errno != EROFS)
		return -1;
	return 0;
}
