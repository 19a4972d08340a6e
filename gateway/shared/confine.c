#include "gateway/shared/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/file.h"
#include "base/linux.h"
#include "gateway/shared/dirs.h"

/* Time to write `end` once the monitor is gone, unless the log is stalled. */
#define ORPHAN_SECONDS 3

/* A sanitizer reports on standard error. */
#ifdef __SANITIZE_ADDRESS__
#define LAST_SILENCED STDOUT_FILENO
#else
#define LAST_SILENCED STDERR_FILENO
#endif

int confine_check_kernel(struct error *err)
{
	if (close_range(~0U, ~0U, 0) == 0)
		return 0;
	return error_set(
		err,
		"the system call close_range() is refused: %s; upgrade the kernel to Linux "
		"5.14 or later, or allow the call in the container's seccomp profile",
		strerror(errno));
}

int confine_detach(const int *keep, size_t count, struct error *err)
{
	static const int ignored[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ };
	int null = open("/dev/null", O_RDWR);
	sigset_t none;

	/* The monitor ends the task in order, also when a whole group of processes is signalled. */
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	signal(SIGALRM, SIG_DFL);
	sigemptyset(&none);
	if (null < 0 || setsid() < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
		return error_errno(err, "cannot detach the worker");
	for (int fd = 0; fd <= LAST_SILENCED; fd++)
		if (dup2(null, fd) < 0)
			return error_errno(err, "cannot detach the worker");
	file_close_others(keep, count);

	/* The C library would read its time zone at the first record. */
	tzset();
	for (char **variable = environ; variable && *variable; variable++)
		explicit_bzero(*variable, strlen(*variable));
	return 0;
}

/* A file system that is empty, read-only and mounted nowhere, so it needs no clean-up. */
static int enter_empty_root(void)
{
	auto_close int context = fsopen("tmpfs", FSOPEN_CLOEXEC), root = -1;

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	root = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC);
	return root < 0 || fchdir(root) < 0 ? -1 : chroot(".");
}

static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return (int)syscall(SYS_capset, &header, none);
}

/* In a namespace that maps nobody but root, we stay that root, without its capabilities. */
static int become_nobody(void)
{
	if (setresgid(CONFINE_ID, CONFINE_ID, CONFINE_ID) < 0)
		return errno == EINVAL ? 0 : -1;
	return setgroups(0, NULL) < 0 ? -1 : setresuid(CONFINE_ID, CONFINE_ID, CONFINE_ID);
}

static int no_namespace(struct error *err, const char *what)
{
	if (errno != ENOSPC)
		return error_errno(err, "%s", what);
	return error_set(
		err,
		"%s: no more namespaces may be made; raise the sysctls "
		"user.max_mnt_namespaces, user.max_net_namespaces and user.max_user_namespaces",
		what);
}

static void on_orphaned(int signal_number)
{
	alarm(ORPHAN_SECONDS);
}

static int drop_privilege(pid_t monitor, bool leave_network, struct error *err)
{
	bool root = dirs_is_root();

	/* The new user namespace has no power over the host's network namespace. */
	if (!root && unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
		return no_namespace(err, "cannot make a user and a mount namespace for the worker");
	if (leave_network && unshare(CLONE_NEWNET) < 0)
		return no_namespace(err, "cannot take the network from the worker");
	if (enter_empty_root() < 0)
		return no_namespace(err, "cannot take the file system from the worker");
	for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
		capability++;
	if ((root && become_nobody() < 0) || drop_capabilities() < 0 ||
	    prctl(PR_SET_DUMPABLE, 0) < 0)
		return error_errno(err, "cannot drop the worker's privilege");

	/* A change of uid clears this, so it comes last. */
	signal(SIGUSR1, on_orphaned);
	if (prctl(PR_SET_PDEATHSIG, SIGUSR1) < 0 || getppid() != monitor)
		return error_set(err, "the monitor has gone");
	return 0;
}

int confine_drop_privilege(pid_t monitor, struct error *err)
{
	return drop_privilege(monitor, false, err);
}

int confine_drop_network_and_privilege(pid_t monitor, struct error *err)
{
	return drop_privilege(monitor, true, err);
}
