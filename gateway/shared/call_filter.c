#include "gateway/shared/call_filter.h"

#include <stdbool.h>
#include <sys/mman.h>

/* A sanitizer makes calls of its own, and has to live to report. */
#ifdef __SANITIZE_ADDRESS__
#define OTHERWISE SCMP_ACT_ERRNO(EPERM)
#else
#define OTHERWISE SCMP_ACT_KILL_PROCESS
#endif

static const int common[] = {
	SCMP_SYS(recvfrom),	  SCMP_SYS(recvmsg),
	SCMP_SYS(epoll_wait),	  SCMP_SYS(epoll_pwait),
	SCMP_SYS(epoll_ctl),	  SCMP_SYS(close),
	SCMP_SYS(write),	  SCMP_SYS(read),
	SCMP_SYS(getrandom),	  SCMP_SYS(getpid),
	SCMP_SYS(clock_gettime),  SCMP_SYS(gettimeofday),
	SCMP_SYS(time),		  SCMP_SYS(brk),
	SCMP_SYS(munmap),	  SCMP_SYS(mremap),
	SCMP_SYS(madvise),	  SCMP_SYS(futex),
	SCMP_SYS(sysinfo),	  SCMP_SYS(alarm),
	SCMP_SYS(setitimer),	  SCMP_SYS(rt_sigreturn),
	SCMP_SYS(rt_sigprocmask), SCMP_SYS(restart_syscall),
	SCMP_SYS(exit_group),	  SCMP_SYS(sigaltstack),
};

static const struct call_rule plain_memory = {
	SCMP_SYS(mmap), 2, { CALL_HAS(2, PROT_EXEC, 0), CALL_HAS(3, MAP_ANONYMOUS, MAP_ANONYMOUS) }
};

/* Libraries look for optional files. They find none, and need not die of it. */
static const int refused[] = {
	SCMP_SYS(open), SCMP_SYS(openat), SCMP_SYS(stat), SCMP_SYS(newfstatat), SCMP_SYS(access),
};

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
	scmp_filter_ctx context = seccomp_init(OTHERWISE);
	bool loaded =
		context && add_calls(context, SCMP_ACT_ALLOW, common, ARRAY_SIZE(common)) == 0 &&
		add_calls(context, SCMP_ACT_ALLOW, filter->allowed, filter->allowed_count) == 0 &&
		(filter->opens_files ||
		 add_calls(context, SCMP_ACT_ERRNO(EACCES), refused, ARRAY_SIZE(refused)) == 0) &&
		add_rules(context, &plain_memory, 1) == 0 &&
		add_rules(context, filter->narrowed, filter->narrowed_count) == 0 &&
		seccomp_load(context) == 0;

	seccomp_release(context);
	return loaded ? 0
		      : error_set(err,
				  "cannot confine the worker; the kernel needs seccomp filters");
}
