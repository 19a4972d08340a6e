#include "gateway/runtime/bwrap/held/keeper/caller.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/linux.h"

/* The kernel's own error, by which it starts a call again if the signal's handler asks for that. */
#define ERESTARTSYS 512
/* Most paths are shorter, and reading on would touch pages for nothing. */
#define PATH_PIECE 256

struct proc_text {
	char text[16384];
};

static int open_own(const struct caller *caller, const char *name, int flags)
{
	auto_free char *path = mem_printf("%u/%s", caller->request.pid, name);

	return openat(caller->keeper->proc, path, flags | O_CLOEXEC);
}

static int read_text(int fd, struct proc_text *file)
{
	ssize_t size = fd < 0 ? -1 : pread(fd, file->text, sizeof(file->text) - 1, 0);

	file->text[size < 0 ? 0 : size] = '\0';
	return size < 0 ? -1 : 0;
}

/* The last caller's stays open. It cannot be read once that is gone, whoever gets its number. */
static int read_status(const struct caller *caller, struct proc_text *status)
{
	struct keeper *keeper = caller->keeper;

	if (keeper->last_thread == caller->request.pid &&
	    read_text(keeper->last_status, status) == 0)
		return 0;
	cleanup_close(&keeper->last_status);
	keeper->last_thread = caller->request.pid;
	keeper->last_status = open_own(caller, "status", O_RDONLY);
	return read_text(keeper->last_status, status);
}

/* The last number on a line. The kernel escapes a newline in a name, so no label can be forged. */
static uint64_t last_number(const struct proc_text *status, const char *label, int base)
{
	const char *line = strstr(status->text, label);
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;

	return tab ? strtoull(tab, NULL, base) : 0;
}

int caller_learn(struct caller *caller)
{
	struct proc_text status;

	if (caller->known)
		return 0;
	if (read_status(caller, &status) < 0)
		return -1;
	caller->known = true;
	caller->umask = (mode_t)last_number(&status, "\nUmask:", 8);
	caller->process = (pid_t)last_number(&status, "\nTgid:", 10);
	caller->own_process = (pid_t)last_number(&status, "\nNStgid:", 10);
	caller->own_thread = (pid_t)last_number(&status, "\nNSpid:", 10);
	return 0;
}

bool caller_is_stub(const char *folder)
{
	auto_free char *path = mem_printf("%s/status", folder);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct proc_text status;

	return read_text(fd, &status) < 0 || last_number(&status, "\nTgid:", 10) == 1;
}

static int control(const struct caller *caller, unsigned long command, const void *argument)
{
	return (int)TEMP_FAILURE_RETRY(ioctl(caller->keeper->listener, command, argument));
}

bool caller_waits(const struct caller *caller)
{
	return control(caller, SECCOMP_IOCTL_NOTIF_ID_VALID, &caller->request.id) == 0;
}

int caller_interruption(const struct caller *caller)
{
	struct proc_text status;
	uint64_t own, shared, blocked;

	if (!caller_waits(caller) || read_status(caller, &status) < 0)
		return EINTR;
	blocked = last_number(&status, "\nSigBlk:", 16);
	own = last_number(&status, "\nSigPnd:", 16) & ~blocked;
	shared = last_number(&status, "\nShdPnd:", 16) & ~blocked;
	/* ERESTARTSYS would reach the program if another of its threads took the signal. */
	if (own || (shared && last_number(&status, "\nThreads:", 10) == 1))
		return ERESTARTSYS;
	return shared ? EINTR : 0;
}

static int transfer(const struct caller *caller, uint64_t address, void *data, size_t size,
		    __typeof__(process_vm_readv) *move)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	struct iovec ours = { data, size }, theirs = { (void *)(uintptr_t)address, size };
	ssize_t moved = move((pid_t)caller->request.pid, &ours, 1, &theirs, 1, 0);

	if (moved < 0 && errno == EPERM)
		keeper_note(caller->keeper, "a change to a file was refused, as its process could "
					    "not be read; is kernel.yama.ptrace_scope at 3?");
	if (moved >= 0 && (size_t)moved != size)
		errno = EFAULT;
	return (size_t)moved == size ? 0 : -1;
}

int caller_read(const struct caller *caller, uint64_t address, void *data, size_t size)
{
	return transfer(caller, address, data, size, process_vm_readv);
}

int caller_write(const struct caller *caller, uint64_t address, void *data, size_t size)
{
	return caller_waits(caller) ? transfer(caller, address, data, size, process_vm_writev) : -1;
}

/* No piece crosses a page, since the one after the text may be missing. */
int caller_read_path(const struct caller *caller, uint64_t address, char *path)
{
	for (size_t have = 0; have < PATH_MAX;) {
		size_t piece = PATH_PIECE - (size_t)((address + have) % PATH_PIECE);

		if (piece > PATH_MAX - have)
			piece = PATH_MAX - have;
		if (caller_read(caller, address + have, path + have, piece) < 0)
			return -1;
		if (strnlen(path + have, piece) < piece)
			return 0;
		have += piece;
	}
	errno = ENAMETOOLONG;
	return -1;
}

int caller_copy_fd(struct caller *caller, int fd)
{
	auto_close int process = caller_learn(caller) < 0 ? -1 : pidfd_open(caller->process, 0);

	return process < 0 ? -1 : pidfd_getfd(process, fd, 0);
}

int caller_find_fd(struct caller *caller, int fd)
{
	auto_free char *name = fd == AT_FDCWD ? mem_strdup("cwd") : mem_printf("fd/%d", fd);
	int found = open_own(caller, name, O_PATH);

	/* The folder is closed to us if the process is not dumpable. */
	return found >= 0 || fd == AT_FDCWD ? found : caller_copy_fd(caller, fd);
}

int caller_open_terminal(struct caller *caller, int flags)
{
	auto_close int fd = open_own(caller, "stat", O_RDONLY);
	auto_free char *path = NULL;
	unsigned long terminal = 0;
	struct proc_text line;
	char *rest;

	if (read_text(fd, &line) < 0)
		return -1;
	/* After the name and the state come the parent, the group, the session and the terminal. */
	rest = strrchr(line.text, ')');
	rest = rest ? rest + strlen(") S") : line.text;
	for (int i = 0; i < 4; i++)
		terminal = strtoul(rest, &rest, 10);
	errno = ENXIO;
	if (!terminal)
		return -1;
	if (getsid((pid_t)caller->request.pid) == getsid(0))
		return open("/dev/tty", flags, 0);
	path = mem_printf("/dev/pts/%u", minor(terminal));
	return open(path, flags, 0);
}

static void respond(struct caller *caller, struct seccomp_notif_resp response)
{
	response.id = caller->request.id;
	caller->answered = true;
	control(caller, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void caller_answer(struct caller *caller, long result)
{
	respond(caller, result < 0 ? (struct seccomp_notif_resp){ .error = -(errno ?: EIO) }
				   : (struct seccomp_notif_resp){ .val = result });
}

void caller_continue(struct caller *caller)
{
	respond(caller, (struct seccomp_notif_resp){ .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
}

/*
 * Takes the descriptor. Ours is closed before the caller goes on: while a file is open for writing
 * it cannot be run, and its locks and a FIFO's end would last too long.
 */
void caller_answer_fd(struct caller *caller, int fd, bool close_on_exec)
{
	struct seccomp_notif_addfd gift = { caller->request.id, 0, (uint32_t)fd, 0,
					    close_on_exec ? O_CLOEXEC : 0 };
	int number = fd < 0 ? -1 : control(caller, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);

	cleanup_close(&fd);
	caller_answer(caller, number);
}

int caller_answer_with_copy(struct caller *caller, int fd, bool close_on_exec)
{
	struct seccomp_notif_addfd gift = { caller->request.id, SECCOMP_ADDFD_FLAG_SEND,
					    (uint32_t)fd, 0, close_on_exec ? O_CLOEXEC : 0 };

	caller->answered = control(caller, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) >= 0;
	return caller->answered ? 0 : -1;
}
