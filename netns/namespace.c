#include "netns/namespace.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/memory.h"

#define OWN_NETNS "/proc/self/ns/net"
#define NEEDED (1U << CAP_SYS_ADMIN | 1U << CAP_NET_ADMIN | 1U << CAP_NET_BIND_SERVICE)

/* Settings that forbid an ordinary user a user namespace, or any power in it. */
static const struct {
	const char *path, *value, *advice;
} restrictions[] = {
	{ "/proc/sys/kernel/unprivileged_userns_clone", "0\n",
	  "user namespaces are turned off for ordinary users; run `sysctl -w "
	  "kernel.unprivileged_userns_clone=1` as root, or run outgate as root" },
	{ "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n",
	  "AppArmor restricts user namespaces (kernel.apparmor_restrict_unprivileged_userns); load "
	  "outgate's profile as `outgate doctor` shows, or run outgate as root" },
};

static bool has_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & NEEDED) == NEEDED;
}

static bool setting_is(const char *path, const char *value)
{
	auto_buffer struct buffer text = { 0 };
	struct error ignored;

	return file_read(path, 64, &text, &ignored) == 0 && strcmp(buffer_text(&text), value) == 0;
}

/* Adds the likely cause of errno, and its cure, to the message in err. */
static int explain(const char *kind, struct error *err)
{
	struct error failure = *err;

	if (errno == ENOSPC)
		return error_set(err,
				 "%s namespaces are turned off or used up; raise the sysctl "
				 "user.max_%s_namespaces as root",
				 kind, kind);
	if (errno != EPERM && errno != EACCES)
		return -1;
	for (size_t i = 0; geteuid() != 0 && i < ARRAY_SIZE(restrictions); i++)
		if (setting_is(restrictions[i].path, restrictions[i].value))
			return error_set(err, "%s (%s)", restrictions[i].advice, failure.text);
	return error_set(err,
			 "%s; a container's seccomp profile, a security module or a chroot forbids "
			 "it: allow user and network namespaces there, or run outgate on the host",
			 failure.text);
}

static int map_to_itself(const char *path, unsigned int id, struct error *err)
{
	auto_free char *line = mem_printf("%u %u 1\n", id, id);

	return file_write(path, line, err);
}

int namespace_enter_new_user(struct error *err)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	if (unshare(CLONE_NEWUSER) < 0) {
		error_format_errno(err, "cannot create a user namespace");
		return explain("user", err);
	}
	if (file_write("/proc/self/setgroups", "deny", err) < 0 ||
	    map_to_itself("/proc/self/uid_map", uid, err) < 0 ||
	    map_to_itself("/proc/self/gid_map", gid, err) < 0)
		return explain("user", err);
	return 0;
}

static int enter_owner(int netns, struct error *err)
{
	auto_close int owner = ioctl(netns, NS_GET_USERNS);

	if (owner < 0 || setns(owner, CLONE_NEWUSER) < 0)
		return error_set(err, "the network namespace is not in a user namespace of yours; "
				      "attach to it as its owner or as root");
	return 0;
}

static int check_target(int netns, struct error *err)
{
	struct stat own, target;

	if (ioctl(netns, NS_GET_NSTYPE) != CLONE_NEWNET)
		return error_set(err, "that is not a network namespace; name one such as "
				      "/proc/PID/ns/net or /run/netns/NAME");
	if (stat(OWN_NETNS, &own) < 0 || fstat(netns, &target) < 0)
		return error_errno(err, "cannot examine " OWN_NETNS);
	if (file_is_same(&own, &target))
		return error_set(err,
				 "that is the host's own network namespace, which outgate "
				 "runs in; start the sandbox with no network (--network none)");
	return 0;
}

int namespace_gain_privilege(const struct fence_link *link, bool *entered, struct error *err)
{
	if (link->kind == FENCE_ATTACH && check_target(link->netns, err) < 0)
		return -1;
	if (has_capabilities())
		return 0;
	if (geteuid() == 0)
		return error_set(err, "outgate runs as root, but without all of CAP_SYS_ADMIN, "
				      "CAP_NET_ADMIN and CAP_NET_BIND_SERVICE; grant them, or run "
				      "it as an ordinary user");
	*entered = true;
	if (link->kind == FENCE_ATTACH)
		return enter_owner(link->netns, err);
	return namespace_enter_new_user(err);
}

int namespace_enter_new(struct error *err)
{
	if (unshare(CLONE_NEWNET) == 0)
		return 0;
	error_format_errno(err, "cannot create a network namespace");
	return explain("net", err);
}

int namespace_enter(int netns, struct error *err)
{
	if (setns(netns, CLONE_NEWNET) < 0)
		return error_errno(err, "cannot enter the network namespace, which takes its owner "
					"or the host's root");
	return 0;
}

int namespace_open(struct error *err)
{
	int fd = open(OWN_NETNS, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? error_errno(err, "cannot open " OWN_NETNS) : fd;
}
