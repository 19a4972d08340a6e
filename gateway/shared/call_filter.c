#include "gateway/shared/call_filter.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/file.h"

/* What a process calls itself as the filter ends it. The call's number follows. */
#define LAST_NAME "refused "

/* Newer than some versions of libseccomp. Each has one number on x86-64 and aarch64. */
#define FACCESSAT2 439
#define EPOLL_PWAIT2 441
#define PRCTL_SET_VMA 0x53564d41

/* A sanitizer makes calls of its own, and has to live to report. */
#ifdef __SANITIZE_ADDRESS__
#define OTHERWISE SCMP_ACT_ERRNO(EPERM)
#else
#define OTHERWISE SCMP_ACT_TRAP
#endif

static const int common[] = {
	SCMP_SYS(recvfrom),
	SCMP_SYS(recvmsg),
	SCMP_SYS(epoll_wait),
	SCMP_SYS(epoll_pwait),
	SCMP_SYS(epoll_ctl),
	SCMP_SYS(close),
	SCMP_SYS(write),
	SCMP_SYS(read),
	SCMP_SYS(getrandom),
	SCMP_SYS(getpid),
	SCMP_SYS(clock_gettime),
	SCMP_SYS(gettimeofday),
	SCMP_SYS(time),
	SCMP_SYS(brk),
	SCMP_SYS(munmap),
	SCMP_SYS(mremap),
	SCMP_SYS(madvise),
	SCMP_SYS(futex),
	SCMP_SYS(sysinfo),
	SCMP_SYS(alarm),
	SCMP_SYS(setitimer),
	SCMP_SYS(rt_sigreturn),
	SCMP_SYS(rt_sigprocmask),
	SCMP_SYS(restart_syscall),
	SCMP_SYS(exit_group),
	SCMP_SYS(sigaltstack),
	EPOLL_PWAIT2,
	SCMP_SYS(gettid),
	SCMP_SYS(clock_nanosleep),
	SCMP_SYS(sched_yield),
};

static const struct call_rule common_narrowed[] = {
	{ SCMP_SYS(mmap),
	  2,
	  { CALL_HAS(2, PROT_EXEC, 0), CALL_HAS(3, MAP_ANONYMOUS, MAP_ANONYMOUS) } },
	{ SCMP_SYS(prctl), 1, { CALL_IS(0, PR_SET_NAME) } },
};

/*
 * Libraries look for optional files. They find none, and need not die of it. Which of these calls
 * they make differs by architecture and by the version of glibc.
 */
static const int refused[] = {
	SCMP_SYS(open),	  SCMP_SYS(openat),    SCMP_SYS(stat),
	SCMP_SYS(lstat),  SCMP_SYS(fstat),     SCMP_SYS(newfstatat),
	SCMP_SYS(access), SCMP_SYS(faccessat), FACCESSAT2,
};

/*
 * The call was not made. The name is all that the monitor can still read of a dead process. The
 * handler has been reset and cannot be set again, so the second refused call is fatal.
 */
static void on_refused_call(int signal_number, siginfo_t *info, void *context)
{
	char name[] = LAST_NAME "000", *digit = name + strlen(name);

	for (int rest = info->si_syscall; digit > name + strlen(LAST_NAME); rest /= 10)
		*--digit = (char)('0' + rest % 10);
	prctl(PR_SET_NAME, name);
	kill(getpid(), SIGSYS);
	_exit(EXIT_FAILURE);
}

static int add_calls(scmp_filter_ctx context, uint32_t action, const int *calls, size_t count)
{
	int failed = 0;

	for (size_t i = 0; i < count; i++)
		failed |= seccomp_rule_add(context, action, calls[i], 0);
	return failed;
}

/* The kernel remembers which calls are always allowed, so only these run the filter each time. */
static int add_rules(scmp_filter_ctx context, const struct call_rule *rules, size_t count)
{
	int failed = 0;

	for (const struct call_rule *rule = rules; rule < rules + count; rule++)
		failed |= seccomp_rule_add_array(context, SCMP_ACT_ALLOW, rule->call, rule->count,
						 rule->conditions) |
			  seccomp_syscall_priority(context, rule->call, UINT8_MAX);
	return failed;
}

int call_filter_load(const struct call_filter *filter, struct error *err)
{
	const struct sigaction last_words = { .sa_sigaction = on_refused_call,
					      .sa_flags = SA_SIGINFO | SA_RESETHAND };
	scmp_filter_ctx context = seccomp_init(OTHERWISE);
	bool loaded =
		context && sigaction(SIGSYS, &last_words, NULL) == 0 &&
		add_calls(context, SCMP_ACT_ALLOW, common, ARRAY_SIZE(common)) == 0 &&
		add_calls(context, SCMP_ACT_ALLOW, filter->allowed, filter->allowed_count) == 0 &&
		(filter->opens_files ||
		 add_calls(context, SCMP_ACT_ERRNO(EACCES), refused, ARRAY_SIZE(refused)) == 0) &&
		/* From 2.39, glibc may try to name the memory that it maps. */
		seccomp_rule_add(context, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(prctl), 1,
				 SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, PRCTL_SET_VMA)) == 0 &&
		add_rules(context, common_narrowed, ARRAY_SIZE(common_narrowed)) == 0 &&
		add_rules(context, filter->narrowed, filter->narrowed_count) == 0 &&
		seccomp_load(context) == 0;

	seccomp_release(context);
	return loaded ? 0
		      : error_set(err,
				  "cannot confine the worker; the kernel needs seccomp filters");
}

/* A process that was taken over can claim any number, and no more than that. */
static bool read_refused_call(pid_t pid, int *call)
{
	auto_free char *path = mem_printf("/proc/%d/comm", pid);
	auto_buffer struct buffer name = { 0 };
	struct error ignored;

	if (file_read(path, 64, &name, &ignored) < 0 ||
	    strncmp(buffer_text(&name), LAST_NAME, strlen(LAST_NAME)) != 0)
		return false;
	*call = (int)strtol(buffer_text(&name) + strlen(LAST_NAME), NULL, 10);
	/* These two are how the C library aborts, with a message and without. */
	return *call != SCMP_SYS(writev) && *call != SCMP_SYS(tgkill);
}

bool call_filter_explain_death(pid_t pid, const char *who, struct error *why)
{
	auto_free char *name = NULL;
	int call;

	error_format(why, "the %s process died", who);
	if (!read_refused_call(pid, &call))
		return false;
	name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call);
	error_format(
		why,
		"the %s process died: its seccomp filter refused the system call %s (number %d); a "
		"library may be newer than outgate, so try a later release, or report this",
		who, name ? name : "without a name", call);
	return true;
}
