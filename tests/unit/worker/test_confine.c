/*
 * Each stage of the worker's confinement refuses by itself. Every attempt is made in a child:
 * first without the stage, where it must work, and then with it.
 */
#include <fcntl.h>
#include <grp.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "gateway/shared/confine.h"
#include "tests/unit/unit.h"

/* A child's outcome is an errno, or one of these. */
#define WORKED 0
#define KILLED_BY(signal) (-(signal))
#define STAGE_FAILED 255
#ifdef __SANITIZE_ADDRESS__
#define FILTERED EPERM
#else
#define FILTERED KILLED_BY(SIGSYS)
#endif

#define ATTEMPT(name, call)          \
	static long name(void)       \
	{                            \
		return (long)(call); \
	}

struct attempt {
	const char *name;
	long (*make)(void);
	int outcome;
};
#define ROW(attempt, outcome)              \
	{                                  \
#attempt, attempt, outcome \
	}

static char log_path[] = "/tmp/confine-XXXXXX";
static int log_fd, other_fd, pipe_ends[2];
static bool as_nobody;

static int no_stage(struct error *err)
{
	return 0;
}

static int detach(struct error *err)
{
	return confine_detach(&log_fd, 1, err);
}

static int drop_privilege(struct error *err)
{
	return confine_drop_privilege(getppid(), err);
}

static bool become_nobody(void)
{
	return setgroups(0, NULL) == 0 && setgid(CONFINE_ID) == 0 && setuid(CONFINE_ID) == 0 &&
	       prctl(PR_SET_DUMPABLE, 1) == 0;
}

static int outcome_of(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	return WIFSIGNALED(status) ? KILLED_BY(WTERMSIG(status)) : WEXITSTATUS(status);
}

static int try(int (*stage)(struct error *), long (*attempt)(void))
{
	pid_t child = fork();
	struct error err;

	if (child)
		return outcome_of(child);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	signal(SIGSYS, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	if ((as_nobody && !become_nobody()) || stage(&err) < 0)
		_exit(STAGE_FAILED);
	_exit(attempt() < 0 ? errno : WORKED);
}

static void check(int (*stage)(struct error *), const struct attempt *attempts, size_t count)
{
	for (const struct attempt *attempt = attempts; attempt < attempts + count; attempt++) {
		int without = try(no_stage, attempt->make), with = try(stage, attempt->make);

		if (without != WORKED || with != attempt->outcome)
			fail_msg("%s: %d without the stage, %d with it", attempt->name, without,
				 with);
	}
}

/* Makes a question into an attempt. */
static long holds(bool condition)
{
	errno = ENODATA;
	return condition ? 0 : -1;
}

ATTEMPT(append_to_the_log, write(log_fd, "x", 1))
ATTEMPT(use_another_descriptor, fcntl(other_fd, F_GETFD))
ATTEMPT(read_the_environment, holds(getenv("CONFINE_TOKEN")))
ATTEMPT(share_the_callers_session, holds(getsid(0) != getpid()))

TEST(detaching_leaves_only_the_kept_descriptors)
{
	static const struct attempt attempts[] = {
		ROW(append_to_the_log, WORKED),
		ROW(use_another_descriptor, EBADF),
		ROW(read_the_environment, ENODATA),
		ROW(share_the_callers_session, ENODATA),
	};

	check(detach, attempts, ARRAY_SIZE(attempts));
}

ATTEMPT(open_a_file, open("/etc/passwd", O_RDONLY))
ATTEMPT(open_it_from_above, open("../../../../../../../../etc/passwd", O_RDONLY))
ATTEMPT(see_proc, open("/proc/self/fd", O_RDONLY))
ATTEMPT(make_a_file, open("/tmp", O_WRONLY | O_TMPFILE, 0600))
ATTEMPT(be_dumpable, holds(prctl(PR_GET_DUMPABLE)))
ATTEMPT(keep_a_bounding_set, holds(prctl(PR_CAPBSET_READ, 0)))
ATTEMPT(open_tcp, socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0))
ATTEMPT(open_udp, socket(AF_INET6, SOCK_DGRAM, 0))

static void check_the_empty_root(void)
{
	static const struct attempt attempts[] = {
		ROW(open_a_file, ENOENT),	ROW(open_it_from_above, ENOENT),
		ROW(see_proc, ENOENT),		ROW(make_a_file, ENOENT),
		ROW(be_dumpable, ENODATA),	ROW(keep_a_bounding_set, ENODATA),
		ROW(append_to_the_log, WORKED), ROW(open_tcp, WORKED),
	};

	check(drop_privilege, attempts, ARRAY_SIZE(attempts));
}

ATTEMPT(change_the_root, chroot("/"))

TEST(without_root_there_is_no_file_and_no_capability)
{
	as_nobody = getuid() == 0;
	check_the_empty_root();
	/* Its own user namespace gave it that capability for a moment. */
	assert_int_equal(try(drop_privilege, change_the_root), EPERM);
	as_nobody = false;
}

ATTEMPT(be_root, setuid(0))
ATTEMPT(be_in_roots_group, setgid(0))
ATTEMPT(open_a_raw_socket, socket(AF_INET, SOCK_RAW, IPPROTO_ICMP))
ATTEMPT(signal_the_monitor, kill(getppid(), 0))
ATTEMPT(make_a_user_namespace, unshare(CLONE_NEWUSER))

TEST(under_root_nothing_of_root_is_left)
{
	static const struct attempt attempts[] = {
		ROW(be_root, EPERM),	       ROW(be_in_roots_group, EPERM),
		ROW(open_a_raw_socket, EPERM), ROW(signal_the_monitor, EPERM),
		ROW(change_the_root, EPERM),   ROW(make_a_user_namespace, EPERM),
	};

	if (getuid() != 0)
		skip();
	check_the_empty_root();
	check(drop_privilege, attempts, ARRAY_SIZE(attempts));
}

static void *page(int protection, int flags, int fd)
{
	return mmap(NULL, 4096, protection, MAP_PRIVATE | flags, fd, 0);
}

ATTEMPT(run_a_program, execl("/bin/true", "true", NULL))
ATTEMPT(make_a_process, syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
ATTEMPT(be_traced, ptrace(PTRACE_TRACEME, 0, 0, 0))
ATTEMPT(open_a_unix_socket, socket(AF_UNIX, SOCK_STREAM, 0))
ATTEMPT(open_a_socket_pair, socketpair(AF_UNIX, SOCK_DGRAM, 0, (int[2]){ 0 }))
ATTEMPT(open_netlink, socket(AF_NETLINK, SOCK_RAW, 0))
ATTEMPT(name_a_protocol, socket(AF_INET, SOCK_STREAM, IPPROTO_TCP))
ATTEMPT(listen_on_the_host, listen((int)open_tcp(), 1))
ATTEMPT(map_memory, holds(page(PROT_WRITE, MAP_ANONYMOUS, -1) != MAP_FAILED))
ATTEMPT(map_code, page(PROT_EXEC, MAP_ANONYMOUS, -1) == MAP_FAILED ? -1 : 0)
ATTEMPT(map_a_file, page(PROT_READ, 0, other_fd) == MAP_FAILED ? -1 : 0)
ATTEMPT(make_memory_code, mprotect(page(PROT_WRITE, MAP_ANONYMOUS, -1), 4096, PROT_EXEC))
ATTEMPT(truncate_the_log, ftruncate(log_fd, 0))
ATTEMPT(seek_in_the_log, lseek(log_fd, 0, SEEK_SET))
ATTEMPT(stop_appending, fcntl(log_fd, F_SETFL, 0))
ATTEMPT(size_a_pipe, fcntl(pipe_ends[0], F_SETPIPE_SZ, 65536))

TEST(the_filter_lets_only_a_workers_calls_through)
{
	static const struct attempt attempts[] = {
		ROW(open_tcp, FILTERED),
		ROW(open_udp, FILTERED),
		ROW(append_to_the_log, WORKED),
		ROW(map_memory, WORKED),
		ROW(size_a_pipe, WORKED),
		ROW(open_a_file, EACCES),
		ROW(run_a_program, FILTERED),
		ROW(make_a_process, FILTERED),
		ROW(be_traced, FILTERED),
		ROW(signal_the_monitor, FILTERED),
		ROW(make_a_user_namespace, FILTERED),
		ROW(open_a_unix_socket, FILTERED),
		ROW(open_a_socket_pair, FILTERED),
		ROW(open_netlink, FILTERED),
		ROW(name_a_protocol, FILTERED),
		ROW(listen_on_the_host, FILTERED),
		ROW(map_code, FILTERED),
		ROW(map_a_file, FILTERED),
		ROW(make_memory_code, FILTERED),
		ROW(truncate_the_log, FILTERED),
		ROW(seek_in_the_log, FILTERED),
		ROW(stop_appending, FILTERED),
	};

	check(confine_system_calls, attempts, ARRAY_SIZE(attempts));
}

ATTEMPT(splice_over_the_log, write(pipe_ends[1], "x", 1) < 0
				     ? -1
				     : splice(pipe_ends[0], NULL, log_fd, &(loff_t){ 0 }, 1, 0))

/* The one allowed call that takes an offset. It is the kernel that refuses this. */
TEST(splice_cannot_overwrite_the_log)
{
	assert_int_equal(fcntl(log_fd, F_SETFL, O_APPEND), 0);
	assert_int_equal(try(confine_system_calls, splice_over_the_log), EINVAL);
}

static int drop_privilege_as_an_orphan(struct error *err)
{
	return confine_drop_privilege(getppid() + 1, err);
}

TEST(a_worker_whose_monitor_has_gone_does_not_start)
{
	assert_int_equal(try(drop_privilege_as_an_orphan, open_tcp), STAGE_FAILED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(detaching_leaves_only_the_kept_descriptors),
		cmocka_unit_test(without_root_there_is_no_file_and_no_capability),
		cmocka_unit_test(under_root_nothing_of_root_is_left),
		cmocka_unit_test(the_filter_lets_only_a_workers_calls_through),
		cmocka_unit_test(splice_cannot_overwrite_the_log),
		cmocka_unit_test(a_worker_whose_monitor_has_gone_does_not_start),
	};

	other_fd = mkstemp(log_path);
	log_fd = open(log_path, O_WRONLY | O_APPEND);
	if (log_fd < 0 || unlink(log_path) < 0 || pipe(pipe_ends) < 0 ||
	    setenv("CONFINE_TOKEN", "secret", 1) < 0)
		return 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
