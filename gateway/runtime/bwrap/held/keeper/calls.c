#include "gateway/runtime/bwrap/held/keeper/calls.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/units.h"
#include "gateway/runtime/bwrap/held/keeper/copies.h"
#include "gateway/runtime/bwrap/held/keeper/edits.h"
#include "gateway/runtime/bwrap/held/keeper/listing.h"
#include "gateway/runtime/bwrap/held/keeper/open.h"
#include "gateway/runtime/bwrap/held/keeper/restart.h"

#define HOW_SIZE_MAX 4096
#define RESUME_MS 20

/* A call's arguments, with all that they point to copied. */
struct request {
	struct caller caller;
	struct {
		int given, base; /* the caller's descriptor, and ours */
		bool present;
		char text[PATH_MAX];
	} paths[2];
	uint64_t flags, mode, number, address;
	struct place places[2];
};

static int find(struct request *request, size_t which, bool follow)
{
	struct caller *caller = &request->caller;
	__auto_type path = &request->paths[which];

	if (path->base < 0 && path->text[0] != '/')
		return errno = EBADF, -1;
	if (!path->present || (!path->text[0] && !which && request->flags & AT_EMPTY_PATH))
		return place_of_file(caller, take_fd(&path->base), &request->places[which]);
	return place_find(caller, path->base, path->text, follow, &request->places[which]);
}

static int serve_open(struct request *request)
{
	struct open_how how = { (uint32_t)request->flags, request->mode & ALLPERMS };

	return opening_serve(&request->caller, request->paths[0].base, request->paths[0].text, how,
			     false);
}

static int serve_openat2(struct request *request)
{
	static const char zeros[HOW_SIZE_MAX];
	struct {
		struct open_how how;
		char more[HOW_SIZE_MAX - sizeof(struct open_how)];
	} given = { 0 };

	errno = request->number < sizeof(given.how) ? EINVAL : E2BIG;
	if (request->number < sizeof(given.how) || request->number > sizeof(given) ||
	    caller_read(&request->caller, request->address, &given, request->number) < 0 ||
	    memcmp(given.more, zeros, sizeof(given.more)) != 0)
		return -1;
	return opening_serve(&request->caller, request->paths[0].base, request->paths[0].text,
			     given.how, true);
}

static int make(struct request *request, mode_t mode)
{
	if (caller_learn(&request->caller) < 0 || find(request, 0, false) < 0)
		return -1;
	umask(request->caller.umask);
	return edit_make(&request->caller, request->places, mode,
			 S_ISLNK(mode) ? request->paths[1].text : NULL);
}

static int serve_mkdir(struct request *request)
{
	return make(request, S_IFDIR | (request->mode & ALLPERMS));
}

static int serve_mknod(struct request *request)
{
	mode_t type = request->mode & S_IFMT ?: S_IFREG;

	errno = EPERM;
	if (!S_ISREG(type) && !S_ISFIFO(type) && !S_ISSOCK(type))
		return -1;
	return make(request, type | (request->mode & ALLPERMS));
}

static int serve_symlink(struct request *request)
{
	return make(request, S_IFLNK);
}

static int serve_unlink(struct request *request)
{
	int flags = (int)request->flags;

	errno = EINVAL;
	if (flags & ~AT_REMOVEDIR || find(request, 0, false) < 0)
		return -1;
	return edit_remove(&request->caller, request->places, flags);
}

static int serve_rename(struct request *request)
{
	unsigned int flags = (unsigned int)request->flags;

	errno = EINVAL;
	if (flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE) || find(request, 0, false) < 0 ||
	    find(request, 1, false) < 0)
		return -1;
	return edit_move(&request->caller, request->places, request->places + 1, flags);
}

static int serve_link(struct request *request)
{
	errno = EINVAL;
	if ((int)request->flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH) ||
	    find(request, 0, request->flags & AT_SYMLINK_FOLLOW) < 0 || find(request, 1, false) < 0)
		return -1;
	return edit_link(&request->caller, request->places, request->places + 1);
}

static int serve_chmod(struct request *request)
{
	errno = EINVAL;
	if ((int)request->flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) ||
	    find(request, 0, !(request->flags & AT_SYMLINK_NOFOLLOW)) < 0)
		return -1;
	return edit_mode(&request->caller, request->places, request->mode & ALLPERMS);
}

static int serve_truncate(struct request *request)
{
	if (find(request, 0, true) < 0)
		return -1;
	return edit_size(&request->caller, request->places, (int64_t)request->number);
}

static int set_attribute(struct request *request, bool follow)
{
	auto_buffer struct buffer value = { 0 };
	uint8_t *bytes;

	errno = E2BIG;
	if (request->number > XATTR_SIZE_MAX)
		return -1;
	bytes = buffer_reserve(&value, request->number + 1);
	if (caller_read(&request->caller, request->address, bytes, request->number) < 0 ||
	    find(request, 0, follow) < 0)
		return -1;
	return edit_attribute(&request->caller, request->places, request->paths[1].text,
			      cursor_of(bytes, request->number), (int)request->flags);
}

static int serve_setxattr(struct request *request)
{
	return set_attribute(request, true);
}

static int serve_lsetxattr(struct request *request)
{
	return set_attribute(request, false);
}

/* A working folder stays where it is. So it must be the copy, or its later changes would not show.
 */
static int serve_chdir(struct request *request)
{
	if (find(request, 0, true) == 0 && S_ISDIR(place_mode(request->places)))
		place_commit(&request->caller, request->places,
			     place_admit(&request->caller, request->places, 0));
	caller_continue(&request->caller);
	return 0;
}

static int serve_getdents(struct request *request)
{
	struct caller *caller = &request->caller;

	if (caller->keeper->copy_count && caller->request.data.arch == seccomp_arch_native())
		return listing_serve(caller, (int)request->flags, request->address,
				     (uint32_t)request->number);
	caller_continue(caller);
	return 0;
}

static int serve_sigaction(struct request *request)
{
	restart_amend(&request->caller, request->address);
	caller_continue(&request->caller);
	return 0;
}

/*
 * A letter for each argument: a descriptor and a path (d, p), a second of each (D, P), flags (f), a
 * mode (m), an address (a), a number (n) or its halves (l, h), and one that does not matter (-).
 */
static const struct call {
	const char *name, *arguments;
	int (*serve)(struct request *request);
	int flags;
} calls[] = {
	{ "openat", "dpfm", serve_open },
	{ "getdents64", "fan", serve_getdents },
	{ "open", "pfm", serve_open },
	{ "creat", "pm", serve_open, O_WRONLY | O_CREAT | O_TRUNC },
	{ "openat2", "dpan", serve_openat2 },
	{ "mkdir", "pm", serve_mkdir },
	{ "mkdirat", "dpm", serve_mkdir },
	{ "mknod", "pm", serve_mknod },
	{ "mknodat", "dpm", serve_mknod },
	{ "symlink", "Pp", serve_symlink },
	{ "symlinkat", "Pdp", serve_symlink },
	{ "unlink", "p", serve_unlink },
	{ "unlinkat", "dpf", serve_unlink },
	{ "rmdir", "p", serve_unlink, AT_REMOVEDIR },
	{ "rename", "pP", serve_rename },
	{ "renameat", "dpDP", serve_rename },
	{ "renameat2", "dpDPf", serve_rename },
	{ "link", "pP", serve_link },
	{ "linkat", "dpDPf", serve_link },
	{ "chmod", "pm", serve_chmod },
	{ "fchmod", "dm", serve_chmod },
	{ "fchmodat", "dpm", serve_chmod },
	{ "fchmodat2", "dpmf", serve_chmod },
	{ "truncate", "pn", serve_truncate },
#if defined(__x86_64__) || defined(__i386__)
	{ "truncate64", "plh", serve_truncate },
#else
	{ "truncate64", "p-lh", serve_truncate },
#endif
	{ "setxattr", "pPanf", serve_setxattr },
	{ "lsetxattr", "pPanf", serve_lsetxattr },
	{ "fsetxattr", "dPanf", serve_setxattr },
	{ "chdir", "p", serve_chdir },
	{ "rt_sigaction", "-a", serve_sigaction },
};

static int add_rule(scmp_filter_ctx filter, const struct call *call)
{
	static const unsigned int changing[] = { O_WRONLY, O_RDWR, O_CREAT, O_TRUNC };
	const char *flags = call->serve == serve_open ? strchr(call->arguments, 'f') : NULL;
	int number = seccomp_syscall_resolve_name(call->name), result = 0;

	/* libseccomp knows this one from 2.5.5. Before, seccomp_filter.c refuses it. */
	if (number == __NR_SCMP_ERROR)
		return strcmp(call->name, "fchmodat2") == 0 ? 0 : -1;
	if (call->serve == serve_sigaction)
		return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number, 2,
					SCMP_A0(SCMP_CMP_EQ, SIGCHLD), SCMP_A1(SCMP_CMP_NE, 0));
	if (!flags)
		return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number, 0);
	for (size_t i = 0; result == 0 && i < ARRAY_SIZE(changing); i++)
		result = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number, 1,
					  SCMP_CMP((unsigned int)(flags - call->arguments),
						   SCMP_CMP_MASKED_EQ, changing[i], changing[i]));
	return result;
}

int calls_add_rules(scmp_filter_ctx filter, struct error *err)
{
	for (const struct call *call = calls; call < calls + ARRAY_SIZE(calls); call++)
		if (add_rule(filter, call) < 0)
			return error_set(err, "libseccomp cannot filter %s(); install a newer one",
					 call->name);
	return 0;
}

static const struct call *look_up(const struct seccomp_data *data)
{
	static int numbers[ARRAY_SIZE(calls)];
	static uint32_t architecture;

	for (size_t i = 0; architecture != data->arch && i < ARRAY_SIZE(calls); i++)
		numbers[i] = seccomp_syscall_resolve_name_arch(data->arch, calls[i].name);
	architecture = data->arch;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (numbers[i] == data->nr)
			return &calls[i];
	return NULL;
}

static int read_argument(struct request *request, char letter, uint64_t value)
{
	__auto_type path = &request->paths[letter == 'D' || letter == 'P'];

	switch (letter) {
	case 'd':
	case 'D':
		path->given = (int)value;
		break;
	case 'p':
	case 'P':
		path->present = true;
		return caller_read_path(&request->caller, value, path->text);
	case 'f':
		request->flags = (uint32_t)value;
		break;
	case 'm':
		request->mode = value;
		break;
	case 'a':
		request->address = value;
		break;
	case 'n':
	case 'l':
		request->number = value;
		break;
	case 'h':
		request->number |= value << 32;
		break;
	default:
		break;
	}
	return 0;
}

static int read_request(struct request *request, const struct call *call)
{
	const struct seccomp_data *data = &request->caller.request.data;
	uint64_t width = data->arch & __AUDIT_ARCH_64BIT ? UINT64_MAX : UINT32_MAX;

	request->flags = call->flags;
	for (size_t i = 0; call->arguments[i]; i++)
		if (read_argument(request, call->arguments[i], data->args[i] & width) < 0)
			return -1;
	if (!strpbrk(call->arguments, "dp"))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(request->paths); i++) {
		__auto_type path = &request->paths[i];
		/* openat2() can keep an absolute path inside the folder. */
		bool relative = path->text[0] != '/' || call->serve == serve_openat2;

		if ((path->present || !i) && relative)
			path->base = caller_find_fd(&request->caller, path->given);
	}
	return caller_waits(&request->caller) ? 0 : -1;
}

static void pass_to_stub(struct caller *caller)
{
	struct seccomp_notif request = caller->request;

	if (caller_learn(caller) == 0) {
		request.pid = (uint32_t)caller->own_thread;
		if (send(caller->keeper->stub, &request, sizeof(request), MSG_NOSIGNAL) >= 0)
			return;
	}
	caller_answer(caller, -1);
}

static void serve(struct caller caller)
{
	struct keeper *keeper = caller.keeper;
	struct request request = {
		.caller = { keeper, caller.request, .awaited = caller.awaited,
			    .awaited_ms = caller.awaited_ms },
		.paths = { { AT_FDCWD, -1 }, { AT_FDCWD, -1 } },
		.places = { PLACE_NONE, PLACE_NONE },
	};
	const struct call *call = look_up(&caller.request.data);
	int result;

	if (!call) {
		pass_to_stub(&request.caller);
		return;
	}
	result = read_request(&request, call) < 0 ? -1 : call->serve(&request);
	for (size_t i = 0; i < ARRAY_SIZE(request.paths); i++) {
		cleanup_close(&request.paths[i].base);
		place_free(&request.places[i]);
	}
	if (!request.caller.answered && result < 0 && request.caller.postponed) {
		keeper->postponed =
			mem_grow(keeper->postponed, keeper->postponed_count, sizeof(caller));
		keeper->postponed[keeper->postponed_count++] = request.caller;
		return;
	}
	if (!request.caller.answered)
		caller_answer(&request.caller, result);
	free(request.caller.awaited);
}

void calls_serve(struct keeper *keeper)
{
	struct caller caller = { keeper };

	if (ioctl(keeper->listener, SECCOMP_IOCTL_NOTIF_RECV, &caller.request) == 0)
		serve(caller);
}

int calls_resume(struct keeper *keeper)
{
	if (keeper->postponed_count && units_now_ms() >= keeper->postponed_due_ms) {
		auto_free struct caller *callers = take_pointer(&keeper->postponed);
		size_t count = keeper->postponed_count;

		keeper->postponed_count = 0;
		for (size_t i = 0; i < count; i++)
			serve(callers[i]);
		keeper->postponed_due_ms = units_now_ms() + RESUME_MS;
	}
	return keeper->postponed_count ? RESUME_MS : -1;
}
