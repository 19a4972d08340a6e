/* A short deny list, for what namespaces leave open. */
#include "gateway/runtime/sandbox/filter.h"

#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"

/* The kernel reads these arguments as 32 bits, whatever the rest of the register holds. */
#define IS(argument, value)                                     \
	{                                                       \
		argument, SCMP_CMP_MASKED_EQ, 0xffffffff, value \
	}
#define HAS(argument, bits)                              \
	{                                                \
		argument, SCMP_CMP_MASKED_EQ, bits, bits \
	}
#define UNNAMED_FILE (O_TMPFILE & ~O_DIRECTORY)

struct rule {
	const char *call;
	int error;
	unsigned int count;
	struct scmp_arg_cmp conditions[2];
};

static const struct rule common_rules[] = {
	/* Typing into the caller's terminal. */
	{ "ioctl", EPERM, 1, { IS(1, TIOCSTI) } },
	{ "ioctl", EPERM, 1, { IS(1, TIOCLINUX) } },
	/* On a terminal the monitor is in the same process group, and must stay able to end it. */
	{ "kill", EPERM, 2, { IS(0, 0), IS(1, SIGSTOP) } },
	/* The caller's session keyring is inherited. */
	{ "add_key", ENOSYS },
	{ "keyctl", ENOSYS },
	{ "request_key", ENOSYS },
	/*
	 * No namespace confines some later families: AF_VSOCK reaches a virtual machine's host. The
	 * old socketcall() passes the family in memory, so libseccomp lets it make no socket at
	 * all.
	 */
	{ "socket", EAFNOSUPPORT, 1, { { 0, SCMP_CMP_GT, AF_PACKET } } },
	/* It makes sockets and files unseen by any filter. */
	{ "io_uring_setup", ENOSYS },
};

/* Every call that takes a file's mode. mkdir() ignores these bits. */
#define MODE_RULES(bit)                                                                         \
	{ "chmod", EPERM, 1, { HAS(1, bit) } }, { "fchmod", EPERM, 1, { HAS(1, bit) } },        \
		{ "fchmodat", EPERM, 1, { HAS(2, bit) } },                                      \
		{ "fchmodat2", EPERM, 1, { HAS(2, bit) } },                                     \
		{ "creat", EPERM, 1, { HAS(1, bit) } }, { "mknod", EPERM, 1, { HAS(1, bit) } }, \
		{ "mknodat", EPERM, 1, { HAS(2, bit) } },                                       \
		{ "open", EPERM, 2, { HAS(1, O_CREAT), HAS(2, bit) } },                         \
		{ "open", EPERM, 2, { HAS(1, UNNAMED_FILE), HAS(2, bit) } },                    \
		{ "openat", EPERM, 2, { HAS(2, O_CREAT), HAS(3, bit) } },                       \
	{                                                                                       \
		"openat", EPERM, 2,                                                             \
		{                                                                               \
			HAS(2, UNNAMED_FILE), HAS(3, bit)                                       \
		}                                                                               \
	}

/* What the workload writes in an id-mapped folder belongs to the folder's owner, often root. */
static const struct rule root_rules[] = {
	MODE_RULES(S_ISUID),
	MODE_RULES(S_ISGID),
	/* It passes the mode in memory, where a filter cannot see it. */
	{ "openat2", ENOSYS },
};

static int add_rules(scmp_filter_ctx filter, const struct rule *rules, size_t count,
		     struct error *err)
{
	for (const struct rule *rule = rules; rule < rules + count; rule++) {
		int call = seccomp_syscall_resolve_name(rule->call);

		if (call == __NR_SCMP_ERROR ||
		    seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(rule->error), call, rule->count,
					   rule->conditions) < 0)
			return error_set(err, "libseccomp cannot filter %s(); install a newer one",
					 rule->call);
	}
	return 0;
}

/* 32-bit programs get the same rules. A call by any other convention ends the process. */
static int add_architectures(scmp_filter_ctx filter)
{
	if (seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0)
		return -1;
	if (seccomp_arch_native() == SCMP_ARCH_X86_64)
		return seccomp_arch_add(filter, SCMP_ARCH_X86);
	if (seccomp_arch_native() == SCMP_ARCH_AARCH64)
		return seccomp_arch_add(filter, SCMP_ARCH_ARM);
	return 0;
}

static void release(scmp_filter_ctx *filter)
{
	seccomp_release(*filter);
}

int filter_send(int channel, bool under_root, struct error *err)
{
	auto_with(release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (!filter || add_architectures(filter) < 0)
		return error_set(err, "libseccomp cannot make a filter for this machine");
	if (add_rules(filter, common_rules, ARRAY_SIZE(common_rules), err) < 0 ||
	    (under_root && add_rules(filter, root_rules, ARRAY_SIZE(root_rules), err) < 0))
		return -1;
	if (seccomp_export_bpf(filter, channel) < 0 && errno != EPIPE && errno != ECONNRESET)
		return error_errno(err, "cannot send the sandbox's seccomp filter");
	return 0;
}
