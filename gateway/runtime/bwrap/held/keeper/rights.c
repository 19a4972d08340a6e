#include "gateway/runtime/bwrap/held/keeper/rights.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/syscall.h>

#include "base/delayed.h"
#include "base/linux.h"

static void insist(long result)
{
	if (result < 0)
		abort();
}

static void set_capabilities(uint64_t wanted)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	insist(syscall(SYS_capget, &header, sets));
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		sets[i].effective = sets[i].permitted & (uint32_t)(wanted >> 32 * i);
	insist(syscall(SYS_capset, &header, sets));
}

void rights_raise(const struct keeper *keeper)
{
	if (keeper->account->under_root)
		insist(seteuid(0) | setegid(0));
	set_capabilities(UINT64_MAX);
}

void rights_drop(const struct keeper *keeper)
{
	const struct account *account = keeper->account;

	if (account->under_root) {
		insist(setegid(account->host_gid));
		insist(seteuid(account->host_uid));
	}
	set_capabilities(0);
}

int rights_join(pid_t process, bool may_trace)
{
	auto_close int fd = pidfd_open(process, 0);

	set_capabilities(UINT64_MAX);
	if (fd < 0 || setns(fd, CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) < 0)
		return -1;
	set_capabilities(may_trace ? 1 << CAP_SYS_PTRACE : 0);
	return 0;
}

void rights_go_outside(const struct keeper *keeper)
{
	insist(setns(keeper->outside, CLONE_NEWNS));
	delayed_forbid(false);
}

void rights_go_inside(const struct keeper *keeper)
{
	delayed_forbid(true);
	insist(setns(keeper->inside, CLONE_NEWNS));
}

void rights_become_monitor(const struct keeper *keeper)
{
	rights_raise(keeper);
	rights_go_outside(keeper);
}

void rights_become_workload(const struct keeper *keeper)
{
	rights_go_inside(keeper);
	rights_drop(keeper);
}

/* Only a mount of one's own namespace can be cloned, and a user does not own the host's. */
int rights_init(struct keeper *keeper)
{
	if (keeper->account->under_root ? setgroups(0, NULL) < 0 : unshare(CLONE_NEWNS) < 0)
		return -1;
	keeper->proc = open("/proc", O_PATH | O_CLOEXEC);
	keeper->outside = openat(keeper->proc, "self/ns/mnt", O_RDONLY | O_CLOEXEC);
	keeper->descriptors = openat(keeper->proc, "self/fd", O_PATH | O_CLOEXEC);
	delayed_forbid(true);
	if (keeper->outside < 0 || keeper->descriptors < 0 ||
	    setns(keeper->inside, CLONE_NEWNS) < 0)
		return -1;
	rights_drop(keeper);
	return 0;
}
