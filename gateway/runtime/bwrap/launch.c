/*
 * The child is PID 1 of a namespace around bubblewrap's own, and dies with the monitor. So at no
 * moment can a process outlive the task, and once the child is reaped all are gone; bubblewrap's
 * --die-with-parent has gaps while it starts. As PID 1 of their namespaces, bubblewrap and the
 * stub are also deaf to the terminal's signals, which the command gets unchanged.
 */
#include "gateway/runtime/bwrap/launch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/mounts.h"
#include "gateway/runtime/bwrap/stub/stub.h"
#include "gateway/runtime/bwrap/sysfs.h"
#include "gateway/runtime/bwrap/userns.h"

static const char root[] = MOUNTS_ROOT;

/* clang-format off */
static const char *const fixed_options[] = {
	"--cap-drop", "ALL",
	"--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
	"--dev-bind", root, "/", /* every mount but the devices' own is nodev already */
	"--proc", "/proc",
};
/* clang-format on */

int launch_find_bubblewrap(const struct view *view, struct error *err)
{
	const char *search = getenv("PATH");
	struct cursor folders = cursor_of_text(search ? search : "/usr/bin:/bin"), folder;

	while (cursor_split(&folders, ':', &folder)) {
		auto_free char *path = mem_printf("%.*s/bwrap", (int)folder.size, folder.data);
		auto_free char *parent = path_parent(path), *real_parent = realpath(parent, NULL);
		int fd;

		if (path[0] != '/' || !real_parent || access(path, X_OK) < 0 ||
		    (view_can_change(view, real_parent) && !path_within(real_parent, "/usr")))
			continue;
		fd = open(path, O_PATH | O_CLOEXEC);
		if (fd >= 0)
			return fd;
	}
	return error_set(err, "bubblewrap (bwrap) is not on PATH; install the package bubblewrap");
}

static void add_word(struct buffer *words, const char *word)
{
	buffer_add(words, word, strlen(word) + 1);
}

static void add_number(struct buffer *words, const char *option, unsigned int value)
{
	auto_free char *number = mem_printf("%u", value);

	add_word(words, option);
	add_word(words, number);
}

/* Yama may demand a capability of the stub, to read the calls of its own children. */
static void add_tracing_right(struct buffer *words)
{
	auto_buffer struct buffer scope = { 0 };
	struct error ignored;

	if (file_read("/proc/sys/kernel/yama/ptrace_scope", 16, &scope, &ignored) < 0 ||
	    buffer_text(&scope)[0] != '2')
		return;
	add_word(words, "--cap-add");
	add_word(words, "CAP_SYS_PTRACE");
	add_word(words, "--cap-add");
	add_word(words, "CAP_SETPCAP");
}

/* The options go through a file, which keeps the environment out of `ps`. */
static int write_options(const struct launch *launch, int userns)
{
	auto_close int file = memfd_create("options", 0);
	auto_buffer struct buffer words = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(fixed_options); i++)
		add_word(&words, fixed_options[i]);
	add_tracing_right(&words);
	add_number(&words, "--userns", (unsigned int)userns);
	add_word(&words, "--chdir");
	add_word(&words, launch->view.working_folder);
	for (size_t i = 0; i < launch->environment.count; i++) {
		const char *variable = launch->environment.items[i];
		size_t size = strcspn(variable, "=");
		auto_free char *name = mem_printf("%c%.*s", STUB_MASK, (int)size, variable);

		add_word(&words, "--setenv");
		add_word(&words, name);
		add_word(&words, variable + size + 1);
	}
	if (file < 0 || file_write_all(file, buffer_view(&words)) < 0 ||
	    lseek(file, 0, SEEK_SET) < 0)
		return -1;
	return take_fd(&file);
}

static int exec_bubblewrap(const struct launch *launch, int userns, struct error *err)
{
	auto_with(strings_free) struct strings words = { 0 };
	int options = write_options(launch, userns);
	int keep[] = { STUB_STDERR, options, dup(launch->bubblewrap), userns };
	char *no_environment[] = { NULL };

	if (options < 0 || fcntl(userns, F_SETFD, 0) < 0)
		return error_errno(err, "cannot write bubblewrap's options");
	strings_add(&words, "bwrap");
	strings_add(&words, "--args");
	strings_take(&words, mem_printf("%d", options));
	strings_add(&words, STUB_PATH);
	/* Three more, for bubblewrap, the stub and its starter. */
	strings_take(&words, mem_printf("%" PRIu64, launch->pids ? launch->pids + 3 : 0));
	for (size_t i = 0; i < launch->command->count; i++)
		strings_add(&words, launch->command->items[i]);
	file_close_others(keep, ARRAY_SIZE(keep));
	fexecve(keep[2], words.items, no_environment);
	return error_set(err, "cannot run bubblewrap: %s; %s", strerror(errno),
			 errno == EPERM && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1
				 ? "under its AppArmor profile, start outgate without no_new_privs"
				 : "reinstall it");
}

/* Opening /dev/stdout checks the pipe's mode, and root's pipes are closed to other users. */
static void open_pipes_to_all(void)
{
	struct statfs system;

	for (int fd = 0; fd <= STUB_STDERR; fd++)
		if (fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC)
			fchmod(fd, 0666);
}

/* A change of uid forgets this, and the monitor may have died already. */
static int die_with_monitor(struct error *err)
{
	struct pollfd monitor = { .fd = STDERR_FILENO };

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || poll(&monitor, 1, 0) != 0)
		return error_set(err, "the monitor is gone");
	return 0;
}

/* Moves the socket to standard error, and that to STUB_STDERR, which may have been in use. */
static int arrange_descriptors(struct launch *launch, int channel)
{
	int real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STUB_STDERR + 1);

	launch->bubblewrap = fcntl(launch->bubblewrap, F_DUPFD_CLOEXEC, STUB_STDERR + 1);
	launch->late_files = fcntl(launch->late_files, F_DUPFD_CLOEXEC, STUB_STDERR + 1);
	if (dup2(channel, STDERR_FILENO) < 0 || dup2(real_stderr, STUB_STDERR) < 0)
		return -1;
	file_close_others((int[]){ STUB_STDERR, launch->bubblewrap, launch->late_files }, 3);
	return 0;
}

/* Returns only on failure. */
static int become_bubblewrap(struct launch *launch, int channel, struct error *err)
{
	struct stat program;
	int userns;

	signals_restore(&launch->signals);
	if (setns(launch->netns, CLONE_NEWNET) < 0 || streams_adopt_pipes(&launch->pipes) < 0 ||
	    arrange_descriptors(launch, channel) < 0)
		return error_errno(err, "cannot enter the sandbox's network");
	if (die_with_monitor(err) < 0 ||
	    mounts_build(&launch->view, &launch->account, launch->late_files, err) < 0 ||
	    (launch->cgroup && cgroup_join(launch->cgroup, err) < 0))
		return -1;
	sysfs_mount_cgroup(&launch->view, launch->cgroup);
	if (launch->account.under_root)
		open_pipes_to_all();
	userns = userns_open(&launch->account, err);
	if (userns < 0 || account_become(&launch->account, err) < 0 || die_with_monitor(err) < 0)
		return -1;
	/*
	 * A setuid bubblewrap would forget it again. Any other sets no_new_privs itself, which it
	 * can only do once it has left our AppArmor profile.
	 */
	if (fstat(launch->bubblewrap, &program) < 0 ||
	    (program.st_mode & (S_ISUID | S_ISGID) && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0))
		return error_errno(err, "cannot set no_new_privs");
	return cpus_enter(&launch->cpus, err) < 0 ? -1 : exec_bubblewrap(launch, userns, err);
}

pid_t launch_start(struct launch *launch, int *channel, struct error *err)
{
	int ends[2] = { -1, -1 }, late[2];
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, late) < 0) {
		error_format_errno(err, "cannot make a socket for the sandbox");
		cleanup_close(&ends[0]);
		cleanup_close(&ends[1]);
		return -1;
	}
	*channel = ends[0];
	launch->late_files = late[0];
	/* As fork(), which takes no flags. s390 alone has the first two arguments swapped. */
#ifdef __s390__
	child = (pid_t)syscall(SYS_clone, 0, CLONE_NEWPID | CLONE_NEWNS | SIGCHLD, 0, 0, 0);
#else
	child = (pid_t)syscall(SYS_clone, CLONE_NEWPID | CLONE_NEWNS | SIGCHLD, 0, 0, 0, 0);
#endif
	if (child == 0) {
		launch->late_files = late[1];
		become_bubblewrap(launch, ends[1], err);
		/* The socket is in one place or the other. */
		if (send(STDERR_FILENO, err->text, strlen(err->text), MSG_NOSIGNAL) < 0)
			send(ends[1], err->text, strlen(err->text), MSG_NOSIGNAL);
		_exit(EXIT_FAILURE);
	}
	cleanup_close(&ends[1]);
	cleanup_close(&late[1]);
	if (child < 0)
		return error_set(err,
				 "cannot make the sandbox's PID and mount namespaces: %s; see the "
				 "sysctls user.max_pid_namespaces and user.max_mnt_namespaces",
				 strerror(errno));
	return child;
}
