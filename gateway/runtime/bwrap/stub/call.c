#include "gateway/runtime/bwrap/stub/call.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/linux.h"

/* The kernel's own error, by which it starts a call again if the signal's handler asks for that. */
#define ERESTARTSYS 512
#define LINKS_MAX 40
#define PROC_PATH_SIZE 64

static atomic_bool descriptors_are_shared;

struct call_link call_link_to(int fd)
{
	struct call_link link;

	snprintf(link.text, sizeof(link.text), "/proc/self/fd/%d", fd);
	return link;
}

static int open_proc(pid_t thread, const char *name, int flags)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/%s", thread, name);
	return open(path, flags);
}

struct proc_text {
	char text[16384];
};

static int read_proc(pid_t thread, const char *name, struct proc_text *file)
{
	auto_close int fd = open_proc(thread, name, O_RDONLY);
	ssize_t size = fd < 0 ? -1 : read(fd, file->text, sizeof(file->text) - 1);

	if (size < 0)
		return -1;
	file->text[size] = '\0';
	return 0;
}

/* The kernel escapes a newline in the name of a process, so no label can be forged. */
static uint64_t field(const struct proc_text *status, const char *label, int base)
{
	const char *found = strstr(status->text, label);

	return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

static bool still_waits(int listener, uint64_t id)
{
	return TEMP_FAILURE_RETRY(ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &id)) == 0;
}

int call_open(struct call *call, int listener, const struct seccomp_notif *request)
{
	struct proc_text status;

	*call = (struct call){ request->id, .listener = listener, -1, (pid_t)request->pid };
	memcpy(call->arguments, request->data.args, sizeof(call->arguments));
	if (read_proc(call->thread, "status", &status) < 0)
		return -1;
	call->process = (pid_t)field(&status, "\nTgid:", 10);
	call->umask = (mode_t)field(&status, "\nUmask:", 8);
	call->alone = field(&status, "\nThreads:", 10) == 1 && !descriptors_are_shared;
	call->pidfd = pidfd_open(call->process, 0);
	/* Otherwise the number may be another process's by now. */
	return call->pidfd >= 0 && still_waits(listener, call->id) ? 0 : -1;
}

void call_close(struct call *call)
{
	cleanup_close(&call->pidfd);
}

long call_note_shared_descriptors(struct call *call)
{
	(void)call;
	descriptors_are_shared = true;
	return CALL_CONTINUE;
}

/* ERESTARTSYS would reach the program if another of its threads took the signal. */
int call_interruption(int listener, const struct seccomp_notif *request)
{
	struct proc_text status;
	uint64_t open;

	if (!still_waits(listener, request->id) ||
	    read_proc((pid_t)request->pid, "status", &status) < 0)
		return EINTR;
	open = ~field(&status, "\nSigBlk:", 16);
	if (field(&status, "\nSigPnd:", 16) & open)
		return ERESTARTSYS;
	if (field(&status, "\nShdPnd:", 16) & open)
		return field(&status, "\nThreads:", 10) == 1 ? ERESTARTSYS : EINTR;
	return 0;
}

static int check_copy(ssize_t copied, size_t size)
{
	if (copied >= 0 && (size_t)copied != size)
		errno = EFAULT;
	return (size_t)copied == size ? 0 : -1;
}

static struct iovec remote(uint64_t address, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return (struct iovec){ (void *)(uintptr_t)address, size };
}

int call_read(const struct call *call, uint64_t address, void *data, size_t size)
{
	struct iovec ours = { data, size }, theirs = remote(address, size);

	return check_copy(process_vm_readv(call->thread, &ours, 1, &theirs, 1, 0), size);
}

int call_write(const struct call *call, uint64_t address, const void *data, size_t size)
{
	struct iovec ours = { (void *)data, size }, theirs = remote(address, size);

	if (!still_waits(call->listener, call->id))
		return -1;
	return check_copy(process_vm_writev(call->thread, &ours, 1, &theirs, 1, 0), size);
}

int call_get_fd(const struct call *call, int fd)
{
	return pidfd_getfd(call->pidfd, fd, 0);
}

/* Puts `text` in place of the bytes of `name` from `start` to `end`. */
static bool replace(char name[PATH_MAX], size_t start, size_t end, const char *text)
{
	char before[PATH_MAX];

	snprintf(before, sizeof(before), "%s", name);
	return snprintf(name + start, PATH_MAX - start, "%s%s", text, before + end) <
	       (int)(PATH_MAX - start);
}

/* Whether a link of this name and target is /proc/self or /proc/thread-self. The broker is PID 1.
 */
static bool is_self(const char *name, const char *target)
{
	return (strcmp(name, "self") == 0 && strcmp(target, "1") == 0) ||
	       (strcmp(name, "thread-self") == 0 && strncmp(target, "1/task/", 7) == 0);
}

/*
 * /proc/self is the one link that leads elsewhere for the broker. If the path passes it, also by
 * way of other links, it is spelled out. Any other path is left to the kernel as it came.
 */
static void spell_out_self(const struct call *call, struct call_path *path, bool follow_last)
{
	char name[PATH_MAX], target[PATH_MAX];
	int links = LINKS_MAX;

	snprintf(name, sizeof(name), "%s", path->name);
	for (size_t start = 0, end; name[start += strspn(name + start, "/")]; start = end) {
		char after = name[end = start + strcspn(name + start, "/")];
		ssize_t size;
		bool self;

		name[end] = '\0';
		size = readlinkat(path->folder, name, target, sizeof(target) - 1);
		target[size < 0 ? 0 : size] = '\0';
		self = is_self(name + start, target);
		name[end] = after;
		if (size < 0 && errno == EINVAL)
			continue;
		if (size < 0 || (!after && !follow_last))
			return;
		if (self) {
			snprintf(target, sizeof(target), target[1] ? "%d/task/%d" : "%d",
				 call->process, call->thread);
			if (replace(name, start, end, target))
				memcpy(path->name, name, sizeof(name));
			return;
		}
		start = target[0] == '/' ? 0 : start;
		if (!links-- || !replace(name, start, end, target))
			return;
		end = start;
	}
}

int call_locate(const struct call *call, struct call_path *path, int flags)
{
	path->folder = path->name[0] == '/' ? AT_FDCWD : open_proc(call->thread, "cwd", O_PATH);
	if (path->folder == -1)
		return -1;
	spell_out_self(call, path, !(flags & O_NOFOLLOW));
	return 0;
}

void call_path_close(struct call_path *path)
{
	cleanup_close(&path->folder);
}

int call_adopt_umask(const struct call *call)
{
	if (unshare(CLONE_FS) < 0)
		return -1;
	umask(call->umask);
	return 0;
}
