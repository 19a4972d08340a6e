/* A short deny list, for what namespaces leave open, and the calls that go to the broker. */
#include "gateway/runtime/bwrap/seccomp_filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/file.h"
#include "gateway/runtime/bwrap/held/keeper/calls.h"
#include "gateway/runtime/bwrap/streams.h"
#include "gateway/runtime/bwrap/stub/landlock.h"
#include "gateway/runtime/bwrap/stub/packet.h"
#include "gateway/runtime/bwrap/stub/stub.h"

/* The kernel reads these arguments as 32 bits, whatever the rest of the register holds. */
#define IS(argument, value)                                     \
	{                                                       \
		argument, SCMP_CMP_MASKED_EQ, 0xffffffff, value \
	}
#define MASKED(argument, mask, value)                     \
	{                                                 \
		argument, SCMP_CMP_MASKED_EQ, mask, value \
	}
#define HAS(argument, bits) MASKED(argument, bits, bits)
#ifdef __s390__
#define CLONE_FLAGS 1
#else
#define CLONE_FLAGS 0
#endif
#define BROKER (-1)

struct rule {
	const char *call;
	int error; /* or BROKER */
	unsigned int count;
	struct scmp_arg_cmp conditions[2];
};

static const struct rule common_rules[] = {
	/* Typing into the caller's terminal. */
	{ "ioctl", EPERM, 1, { IS(1, TIOCSTI) } },
	{ "ioctl", EPERM, 1, { IS(1, TIOCLINUX) } },
	/* It would stop processes that the monitor knows nothing of, unlike Ctrl-Z. */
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
	/* As the kernel says while ours is open. A later listener would be asked in its place. */
	{ "seccomp", EBUSY, 1, { HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER) } },
};

/* See stub/sockets.h. */
static const struct rule socket_rules[] = {
	{ "socketcall", EAFNOSUPPORT },
	{ "bind", BROKER },
	{ "connect", BROKER },
	{ "sendto", BROKER, 1, { { 4, SCMP_CMP_NE, 0 } } },
	{ "sendmsg", BROKER },
	{ "sendmmsg", BROKER },
	/* The broker must know of shared descriptors. clone3() has its flags in memory. */
	{ "clone", BROKER, 1, { MASKED(CLONE_FLAGS, CLONE_FILES | CLONE_THREAD, CLONE_FILES) } },
	{ "clone3", ENOSYS },
	/* It could not read a caller that is not dumpable. Within a sandbox that guards nothing. */
	{ "prctl", 0, 2, { IS(0, PR_SET_DUMPABLE), IS(1, 0) } },
};

#define NOT_JUST_READING (O_ACCMODE | O_DIRECTORY | O_PATH)

/* For /dev/stdin, and for held_screens(). The keeper gets every other open() of a file anyway. */
static const struct rule input_rules[] = {
	{ "open", BROKER, 1, { MASKED(1, NOT_JUST_READING, O_RDONLY) } },
	{ "openat", BROKER, 1, { MASKED(2, NOT_JUST_READING, O_RDONLY) } },
};

/* Calls that libseccomp may not know, with one number on every architecture. */
#define FCHMODAT2 452
#define SETXATTRAT 463

/* Goes before libseccomp's code. Callers fall back on an older call, which the keeper gets. */
static void refuse_by_number(struct buffer *code, uint32_t call)
{
	const struct sock_filter refusal[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_ERRNO(ENOSYS)),
	};

	buffer_add(code, refusal, sizeof(refusal));
}

static int add_rules(scmp_filter_ctx filter, const struct rule *rules, size_t count,
		     struct error *err)
{
	for (const struct rule *rule = rules; rule < rules + count; rule++) {
		int call = seccomp_syscall_resolve_name(rule->call);
		uint32_t action =
			rule->error == BROKER ? SCMP_ACT_NOTIFY : SCMP_ACT_ERRNO(rule->error);

		if (call == __NR_SCMP_ERROR ||
		    seccomp_rule_add_array(filter, action, call, rule->count, rule->conditions) < 0)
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

static int add_all_rules(scmp_filter_ctx filter, const struct stub_plan *plan, bool all_opens,
			 struct error *err)
{
	if (!plan->landlock && add_rules(filter, socket_rules, ARRAY_SIZE(socket_rules), err) < 0)
		return -1;
	if ((all_opens || (plan->under_root && streams_input_is_private())) &&
	    add_rules(filter, input_rules, ARRAY_SIZE(input_rules), err) < 0)
		return -1;
	return add_rules(filter, common_rules, ARRAY_SIZE(common_rules), err);
}

static int compile(const struct stub_plan *plan, bool all_opens, struct buffer *code,
		   struct error *err)
{
	auto_with(release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	auto_close int file = memfd_create("filter", MFD_CLOEXEC);

	if (!filter || add_architectures(filter) < 0)
		return error_set(err, "libseccomp cannot make a filter for this machine");
	if (add_all_rules(filter, plan, all_opens, err) < 0 || calls_add_rules(filter, err) < 0)
		return -1;
	if (file < 0 || seccomp_export_bpf(filter, file) < 0 || lseek(file, 0, SEEK_SET) < 0)
		return error_errno(err, "cannot make the sandbox's seccomp filter");
	refuse_by_number(code, SETXATTRAT);
	if (seccomp_syscall_resolve_name("fchmodat2") == __NR_SCMP_ERROR)
		refuse_by_number(code, FCHMODAT2);
	return file_read_fd(file, "the seccomp filter",
			    BPF_MAXINSNS * sizeof(struct sock_filter) - code->size, code, err);
}

int filter_send(int channel, int sessions, bool under_root, bool all_opens, struct error *err)
{
	struct stub_plan plan = {
		.under_root = under_root,
		.landlock = landlock_closes_sockets(),
		.foreground = streams_are_interactive() && tcgetpgrp(STDIN_FILENO) == getpgrp(),
	};
	auto_buffer struct buffer code = { 0 };

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		plan.on_terminal[fd] = streams_is_terminal(fd);
	if (compile(&plan, all_opens, &code, err) < 0)
		return -1;
	if ((packet_send(channel, &plan, sizeof(plan), sessions, 0) < 0 ||
	     send(channel, buffer_view(&code).data, code.size, MSG_NOSIGNAL) < 0) &&
	    errno != EPIPE && errno != ECONNRESET)
		return error_errno(err, "cannot send the sandbox's seccomp filter");
	return 0;
}
