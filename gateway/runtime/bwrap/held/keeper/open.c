#include "gateway/runtime/bwrap/held/keeper/open.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/held/keeper/edits.h"
#include "gateway/runtime/bwrap/held/keeper/rights.h"
#include "gateway/runtime/bwrap/held/keeper/screen.h"

#define UNNAMED (O_TMPFILE & ~O_DIRECTORY)
#define CHANGING (O_ACCMODE | O_CREAT | O_TRUNC)
#define DEV_TTY makedev(5, 0)
#define WAITERS_MAX 256
#define WAITER_TICK_US 50000

/* The sandbox's /proc has no "self" for the keeper. Returns the path with the caller's number. */
static char *spell_out_self(struct caller *caller, int base, const char *path)
{
	const char *link = strstr(path, "self");
	auto_free char *folder = NULL;
	struct stat found, proc;
	bool thread;

	if (!link || (link[4] && link[4] != '/') || caller_learn(caller) < 0)
		return mem_strdup(path);
	thread = link - path >= 7 && strncmp(link - 7, "thread-", 7) == 0;
	folder = mem_strndup(path, (size_t)(link - path) - (thread ? 7 : 0));
	if (fstatat(base, folder, &found, AT_EMPTY_PATH) < 0 || stat("/proc", &proc) < 0 ||
	    !file_is_same(&found, &proc))
		return mem_strdup(path);
	return thread ? mem_printf("%s%d/task/%d%s", folder, caller->own_process,
				   caller->own_thread, link + 4)
		      : mem_printf("%s%d%s", folder, caller->own_process, link + 4);
}

/* The kernel applies openat2()'s restrictions, and we go on from where they lead. */
static int find_restricted(struct caller *caller, int base, const char *path, uint64_t resolve,
			   int flags, struct place *place)
{
	const char *slash = strrchr(path, '/');
	auto_free char *parent = mem_printf("%.*s.", slash ? (int)(slash - path) + 1 : 0, path);
	struct open_how how = { O_PATH | O_CLOEXEC | (flags & O_NOFOLLOW),
				.resolve = resolve | RESOLVE_NO_MAGICLINKS };
	auto_free char *own = spell_out_self(caller, base, path);
	auto_close int found = path_open_how(base, resolve & RESOLVE_NO_SYMLINKS ? path : own, how);

	if (found >= 0)
		return place_of_file(caller, take_fd(&found), place);
	if (errno != ENOENT || !(flags & O_CREAT) || (found = path_open_how(base, parent, how)) < 0)
		return -1;
	return place_find(caller, found, slash ? slash + 1 : path, false, place);
}

static int open_place(const struct caller *caller, const struct place *place, int flags,
		      mode_t mode)
{
	struct node node = place_node(caller, place);

	flags = place->name ? flags | O_NOFOLLOW : flags & ~O_NOFOLLOW;
	return openat(node.folder, node.name, flags | O_NOCTTY | O_CLOEXEC, mode);
}

static void on_tick(int number)
{
}

/* Leaves the answer to a child. Returns as fork(). */
static pid_t fork_waiter(struct caller *caller)
{
	struct keeper *keeper = caller->keeper;
	pid_t child;

	while (waitpid(-1, NULL, WNOHANG) > 0)
		keeper->waiters--;
	errno = ENFILE;
	if (keeper->waiters == WAITERS_MAX || (child = fork()) < 0)
		return -1;
	caller->answered = true;
	keeper->waiters++;
	return child;
}

/*
 * What a file in /proc says depends on the namespaces of whoever opens it, so a child joins the
 * caller's. It follows no link, and so stays in /proc.
 */
static int open_in_proc(struct caller *caller, const char *path, int flags, bool judged)
{
	const struct open_how how = { O_NOCTTY | (flags & (O_NONBLOCK | O_DIRECTORY)),
				      .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };
	int unfound = errno, fd = -1;
	pid_t child = caller_learn(caller) < 0 ? -1 : fork_waiter(caller);

	if (child)
		return child;
	if (rights_join(caller->process, judged) == 0)
		fd = path_open_how(open("/proc", O_PATH), path + strlen("/proc/"), how);
	if (fd < 0 && !judged && errno == ELOOP)
		errno = unfound;
	caller_answer_fd(caller, fd, flags & O_CLOEXEC);
	_exit(EXIT_SUCCESS);
}

static bool is_in_proc(const char *path)
{
	return path && strncmp(path, "/proc/", strlen("/proc/")) == 0;
}

/* Opening a FIFO waits for its other end, so a process of its own does it. */
static int wait_for_fifo(struct caller *caller, const struct place *place, int flags)
{
	static const struct itimerval ticks = { { 0, WAITER_TICK_US }, { 0, WAITER_TICK_US } };
	pid_t child = fork_waiter(caller);
	int fd;

	if (child)
		return child;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick }, NULL);
	sigprocmask(SIG_SETMASK, &(sigset_t){ 0 }, NULL);
	setitimer(ITIMER_REAL, &ticks, NULL);
	do
		fd = open_place(caller, place, flags & ~O_CREAT, 0);
	while (fd < 0 && errno == EINTR && !(errno = caller_interruption(caller)));
	caller_answer_fd(caller, fd, flags & O_CLOEXEC);
	_exit(EXIT_SUCCESS);
}

/* The kernel hands over no O_PATH descriptor. For the rest, ENOSYS leads callers to openat(). */
static int open_for_path(const struct caller *caller, const struct place *place, int flags)
{
	mode_t mode = place_mode(place);
	int fd = -1;

	if (S_ISDIR(mode) || S_ISREG(mode))
		fd = open_place(caller, place, flags & O_DIRECTORY, 0);
	if (fd < 0 && mode && errno != ENOTDIR)
		errno = ENOSYS;
	return fd;
}

static int open_admitted(struct caller *caller, const struct place *place, int flags, mode_t mode)
{
	auto_close int fd = -1;
	struct stat file = { 0 };
	bool exists = ~flags & (O_CREAT | O_EXCL) && place_examine(place, &file) == 0;

	if (flags & O_PATH)
		return open_for_path(caller, place, flags);
	if (exists && S_ISCHR(file.st_mode) && file.st_rdev == DEV_TTY)
		return caller_open_terminal(caller, flags | O_CLOEXEC);
	if ((!exists || flags & UNNAMED) && caller_learn(caller) == 0)
		umask(caller->umask);
	/* Never blocks: what was a file may be another task's FIFO by now. */
	fd = open_place(caller, place, flags | O_NONBLOCK, mode);
	if (fd < 0 && errno == EACCES && place->descriptor >= 0 && file.st_uid != geteuid())
		return caller_copy_fd(caller, place->descriptor);
	if (fd < 0 || (!(flags & O_NONBLOCK) && fcntl(fd, F_SETFL, flags) < 0))
		return -1;
	if ((flags & O_ACCMODE) == O_RDWR && exists && edit_is_privileged(caller, fd))
		return errno = EPERM, -1;
	return take_fd(&fd);
}

static bool is_closed_stream(const struct caller *caller, const struct place *place)
{
	struct node node = place_node(caller, place);

	return place->descriptor >= 0 && faccessat(node.folder, node.name, R_OK, AT_EACCESS) < 0;
}

static int check(const struct caller *caller, struct open_how how, bool strict)
{
	/* The kernel looks at the flags before the path. */
	if (strict && path_open_how(-1, "", how) < 0 && errno != ENOENT)
		return -1;
	errno = EPERM;
	return caller->keeper->account->under_root && how.flags & (O_CREAT | UNNAMED) &&
			       how.mode & (S_ISUID | S_ISGID)
		       ? -1
		       : 0;
}

/* What was opened may have taken the name only after the place was judged. */
static int pass_screen(struct caller *caller, const struct place *place, int fd, int flags,
		       bool made)
{
	if (made)
		screen_note_own(caller->keeper, place);
	if (!(flags & UNNAMED) && !place->copy && screen_admit(caller, place, fd) < 0)
		return -1;
	screen_note_opened(caller->keeper, fd);
	return 0;
}

/* The commonest open() of all needs no judging: /dev is read-only, and the device keeps nothing. */
static bool serve_null(struct caller *caller, const char *path, int flags)
{
	auto_close int fd = -1;

	if (strcmp(path, "/dev/null") == 0 && !(flags & O_PATH))
		fd = open(path, flags | O_CLOEXEC, 0);
	return fd >= 0 && caller_answer_with_copy(caller, fd, flags & O_CLOEXEC) == 0;
}

int opening_serve(struct caller *caller, int base, const char *path, struct open_how how,
		  bool strict)
{
	int flags = (int)how.flags, fd, found;
	bool changes = flags & CHANGING && !(flags & O_PATH);
	auto_place struct place place = PLACE_NONE;
	mode_t type;

	if (check(caller, how, strict) < 0)
		return -1;
	if (!strict && serve_null(caller, path, flags))
		return 0;
	if (!(~flags & (O_CREAT | O_EXCL)))
		flags |= O_NOFOLLOW;
	found = how.resolve ? find_restricted(caller, base, path, how.resolve, flags, &place)
			    : place_find(caller, base, path, !(flags & O_NOFOLLOW), &place);
	if (!strict && !changes && !caller->keeper->screens &&
	    (found < 0 || !is_closed_stream(caller, &place))) {
		caller_continue(caller);
		return 0;
	}
	if (!changes && !how.resolve && !(flags & O_PATH) &&
	    is_in_proc(found < 0 ? path : place.path))
		return open_in_proc(caller, found < 0 ? path : place.path, flags,
				    found == 0 && !place_is_stubs(&place));
	if (found < 0)
		return -1;
	type = place_mode(&place) & S_IFMT;
	if (place.slash && flags & O_CREAT)
		return errno = EISDIR, -1;
	if (!type && !(flags & O_CREAT))
		return -1;
	if (!(~flags & (O_CREAT | O_EXCL)) && changes && type && place_is_taken(&place))
		return -1;
	flags |= place.slash ? O_DIRECTORY : 0;
	if (changes && type && place_mind_links(caller, &place) < 0)
		return -1;
	if (changes ? place_admit(caller, &place, type ? 0 : S_IFREG) < 0 : place_is_stubs(&place))
		return place_commit(caller, &place, -1);
	if (S_ISFIFO(type) && !(flags & (O_NONBLOCK | O_PATH | O_ACCMODE)))
		return wait_for_fifo(caller, &place, flags);
	fd = open_admitted(caller, &place, flags, (mode_t)how.mode);
	if (fd < 0 && errno == ENXIO && S_ISFIFO(type) && !(flags & O_NONBLOCK))
		return wait_for_fifo(caller, &place, flags);
	if (fd >= 0 && pass_screen(caller, &place, fd, flags, !type) < 0)
		return close(fd), -1;
	if (place_commit(caller, &place, fd) < 0)
		cleanup_close(&fd);
	caller_answer_fd(caller, fd, flags & O_CLOEXEC);
	return 0;
}
