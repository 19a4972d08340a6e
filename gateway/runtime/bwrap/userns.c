#include "gateway/runtime/bwrap/userns.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "gateway/runtime/bwrap/view/apart.h"

/* A namespace belongs to its maker's effective uid, and changing that puts capabilities away. */
static int take_ids_with_capability(const struct account *account)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
		{ .effective = 1U << CAP_SYS_ADMIN, .permitted = 1U << CAP_SYS_ADMIN }
	};

	if (setegid(account->host_gid) < 0 || seteuid(account->host_uid) < 0 ||
	    syscall(SYS_capset, &header, sets) < 0)
		return -1;
	/* Or the files of /proc/self would be root's. */
	return prctl(PR_SET_DUMPABLE, 1);
}

static int enter_new(const void *context)
{
	const struct account *account = context;
	auto_free char *users = mem_printf("%u %u 1\n", account->uid, account->host_uid);
	auto_free char *groups = mem_printf("%u %u 1\n", account->gid, account->host_gid);
	struct error unsaid;

	/* Raising the limit again takes a capability, and the workload can get none. */
	if ((account->under_root && take_ids_with_capability(account) < 0) ||
	    unshare(CLONE_NEWUSER) < 0 || file_write("/proc/self/setgroups", "deny", &unsaid) < 0 ||
	    file_write("/proc/self/uid_map", users, &unsaid) < 0 ||
	    file_write("/proc/self/gid_map", groups, &unsaid) < 0 ||
	    file_write("/proc/sys/user/max_user_namespaces", "0", &unsaid) < 0)
		return -1;
	return open("/proc/self/ns/user", O_RDONLY);
}

int userns_open(const struct account *account, struct error *err)
{
	int fd = apart_open(enter_new, account);

	if (fd >= 0)
		return fd;
	if (errno == ENOSPC)
		return error_set(err, "user namespaces are turned off or used up; raise the sysctl "
				      "user.max_user_namespaces as root");
	return error_set(err, "cannot make the sandbox's user namespace: %s%s", strerror(errno),
			 account->under_root ? "; grant CAP_SETUID and CAP_SETGID and allow user "
					       "namespaces, or run as an ordinary user"
					     : "");
}
