/*
 * The gateway's seccomp filter. Any call that is not listed kills it. There is no way to run a
 * program, make a process, signal another one, or open a Unix or netlink socket; and since fcntl()
 * can only size a pipe and nothing can seek or truncate, the log can only be appended to.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "gateway/task/confine.h"

/* A sanitizer makes calls of its own, and has to live to report. */
#ifdef __SANITIZE_ADDRESS__
#define OTHERWISE SCMP_ACT_ERRNO(EPERM)
#else
#define OTHERWISE SCMP_ACT_KILL_PROCESS
#endif

/* The busiest come first. */
static const int allowed[] = {
	SCMP_SYS(recvfrom),	   SCMP_SYS(sendto),	   SCMP_SYS(epoll_wait),
	SCMP_SYS(epoll_pwait),	   SCMP_SYS(splice),	   SCMP_SYS(epoll_ctl),
	SCMP_SYS(close),	   SCMP_SYS(write),	   SCMP_SYS(read),
	SCMP_SYS(accept4),	   SCMP_SYS(connect),	   SCMP_SYS(shutdown),
	SCMP_SYS(getsockname),	   SCMP_SYS(getpeername),  SCMP_SYS(getsockopt),
	SCMP_SYS(setsockopt),	   SCMP_SYS(recvmsg),	   SCMP_SYS(sendmsg),
	SCMP_SYS(recvmmsg),	   SCMP_SYS(sendmmsg),	   SCMP_SYS(pipe2),
	SCMP_SYS(getrandom),	   SCMP_SYS(getpid),	   SCMP_SYS(clock_gettime),
	SCMP_SYS(gettimeofday),	   SCMP_SYS(time),	   SCMP_SYS(brk),
	SCMP_SYS(munmap),	   SCMP_SYS(mremap),	   SCMP_SYS(madvise),
	SCMP_SYS(futex),	   SCMP_SYS(sysinfo),	   SCMP_SYS(alarm),
	SCMP_SYS(setitimer),	   SCMP_SYS(rt_sigreturn), SCMP_SYS(rt_sigprocmask),
	SCMP_SYS(restart_syscall), SCMP_SYS(exit_group),   SCMP_SYS(sigaltstack),
	SCMP_SYS(bind),
};

#define HAS(argument, mask, value)                        \
	{                                                 \
		argument, SCMP_CMP_MASKED_EQ, mask, value \
	}
#define IS(argument, value) HAS(argument, UINT32_MAX, value)
#define IS_TYPE(type) HAS(1, UINT32_MAX & ~(SOCK_NONBLOCK | SOCK_CLOEXEC), type)

/* Allowed when all of a row's conditions hold. */
static const struct {
	int call;
	unsigned int count;
	struct scmp_arg_cmp conditions[3];
} narrowed[] = {
	/* Only TCP and UDP: asking for another protocol would have the kernel load its module. */
	{ SCMP_SYS(socket), 3, { IS(0, AF_INET), IS_TYPE(SOCK_STREAM), IS(2, 0) } },
	{ SCMP_SYS(socket), 3, { IS(0, AF_INET), IS_TYPE(SOCK_DGRAM), IS(2, 0) } },
	{ SCMP_SYS(socket), 3, { IS(0, AF_INET6), IS_TYPE(SOCK_STREAM), IS(2, 0) } },
	{ SCMP_SYS(socket), 3, { IS(0, AF_INET6), IS_TYPE(SOCK_DGRAM), IS(2, 0) } },
	{ SCMP_SYS(fcntl), 1, { IS(1, F_SETPIPE_SZ) } },
	{ SCMP_SYS(fcntl), 1, { IS(1, F_GETPIPE_SZ) } },
	/* To see that the log is still there. With an empty root there is no path to examine. */
	{ SCMP_SYS(statx), 1, { HAS(2, AT_EMPTY_PATH, AT_EMPTY_PATH) } },
	{ SCMP_SYS(mmap), 2, { HAS(2, PROT_EXEC, 0), HAS(3, MAP_ANONYMOUS, MAP_ANONYMOUS) } },
};

/* Libraries look for optional files. They find none, and need not die of it. */
static const int refused[] = {
	SCMP_SYS(open), SCMP_SYS(openat), SCMP_SYS(stat), SCMP_SYS(newfstatat), SCMP_SYS(access),
};

static int add_rules(scmp_filter_ctx filter)
{
	int failed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(allowed); i++)
		failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0) |
			  seccomp_syscall_priority(filter, allowed[i], (uint8_t)(UINT8_MAX - i));
	for (size_t i = 0; i < ARRAY_SIZE(narrowed); i++)
		failed |= seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, narrowed[i].call,
						 narrowed[i].count, narrowed[i].conditions);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EACCES), refused[i], 0);
	return failed;
}

int confine_system_calls(struct error *err)
{
	scmp_filter_ctx filter = seccomp_init(OTHERWISE);
	bool loaded = filter && add_rules(filter) == 0 && seccomp_load(filter) == 0;

	seccomp_release(filter);
	return loaded ? 0
		      : error_set(err,
				  "cannot confine the gateway; the kernel needs seccomp filters");
}
