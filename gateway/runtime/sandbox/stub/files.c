#include "gateway/runtime/sandbox/stub/files.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#define SET_ID (S_ISUID | S_ISGID)
#define CREATING (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))
#define DEV_TTY makedev(5, 0)
#define HOW_SIZE_MAX 4096

static bool grants_privilege(int fd)
{
	struct stat file;

	if (fstat(fd, &file) < 0)
		return true;
	return S_ISREG(file.st_mode) &&
	       (file.st_mode & SET_ID ||
		getxattr(call_link_to(fd).text, "security.capability", NULL, 0) >= 0 ||
		(errno != ENODATA && errno != EOPNOTSUPP));
}

static int locate(const struct call *call, struct call_path *path, int folder, uint64_t name,
		  uint64_t flags, uint64_t resolve)
{
	if (call_read_text(call, name, path->name, sizeof(path->name)) < 0)
		return -1;
	return call_locate(call, path, folder, flags, resolve);
}

static bool is_closed_stream(const struct call_path *path, const struct open_how *how)
{
	int wanted = (how->flags & O_ACCMODE) == O_RDONLY ? R_OK : W_OK;
	struct stat file;

	if ((how->flags & O_ACCMODE) == O_RDWR)
		wanted |= R_OK;
	return path->descriptor >= 0 && !how->resolve && !(how->flags & O_PATH) &&
	       fstatat(path->folder, path->name, &file, 0) == 0 && file.st_uid != getuid() &&
	       faccessat(path->folder, path->name, wanted, 0) < 0 && errno == EACCES;
}

/* The kernel hands over no O_PATH descriptor. For the rest, ENOSYS leads callers to openat(). */
static int open_in_place_of_path(int fd)
{
	struct stat file;
	int readable = -1;

	if (fstat(fd, &file) == 0 && (S_ISDIR(file.st_mode) || S_ISREG(file.st_mode)))
		readable = open(call_link_to(fd).text, O_RDONLY);
	errno = ENOSYS;
	return readable;
}

static int open_as_caller(const struct call *call, const struct call_path *path,
			  struct open_how how, bool strict)
{
	auto_close int fd = -1;

	if (how.flags & CREATING && call_adopt_umask(call) < 0)
		return -1;
	fd = strict ? (int)syscall(SYS_openat2, path->folder, path->name, &how, sizeof(how))
		    : openat(path->folder, path->name, (int)how.flags, (mode_t)how.mode);
	if (fd >= 0 && how.flags & O_PATH)
		return open_in_place_of_path(fd);
	if (fd >= 0 && (how.flags & O_ACCMODE) == O_RDWR && grants_privilege(fd)) {
		errno = EPERM;
		return -1;
	}
	return take_fd(&fd);
}

/* Takes `opened`. */
static long hand_over(const struct call *call, int opened, const struct open_how *how)
{
	auto_close int fd = opened;

	return fd < 0 ? -errno : call_result(call_give_fd(call, fd, how->flags & O_CLOEXEC));
}

/* `strict` is for openat2(), whose flags and mode lie in memory and could still change. */
static long open_file(const struct call *call, int folder, uint64_t name, struct open_how how,
		      bool strict)
{
	auto_path struct call_path path = CALL_PATH_NONE;
	struct stat file = { 0 };

	if (how.flags & CREATING && how.mode & SET_ID)
		return -EPERM;
	if (locate(call, &path, folder, name, how.flags, how.resolve) < 0)
		return -errno;
	if (is_closed_stream(&path, &how))
		return hand_over(call, call_get_fd(call, path.descriptor), &how);
	if (!strict && ((how.flags & O_ACCMODE) != O_RDWR || how.flags & (O_TRUNC | O_PATH)))
		return CALL_CONTINUE;
	fstatat(path.folder, path.name, &file, 0);
	if (!call->may_block && (S_ISFIFO(file.st_mode) || how.resolve & RESOLVE_IN_ROOT))
		return CALL_DEFER;
	if (S_ISCHR(file.st_mode) && file.st_rdev == DEV_TTY && !how.resolve &&
	    path.descriptor < 0 && call_locate_terminal(call, &path) < 0)
		return -errno;
	return hand_over(call, open_as_caller(call, &path, how, strict), &how);
}

long files_open(struct call *call)
{
	const uint64_t *arguments = call->arguments;

	return open_file(call, AT_FDCWD, arguments[0],
			 (struct open_how){ arguments[1], arguments[2] }, false);
}

long files_creat(struct call *call)
{
	return open_file(call, AT_FDCWD, call->arguments[0],
			 (struct open_how){ O_CREAT | O_WRONLY | O_TRUNC, call->arguments[1] },
			 false);
}

long files_openat(struct call *call)
{
	const uint64_t *arguments = call->arguments;

	return open_file(call, (int)arguments[0], arguments[1],
			 (struct open_how){ arguments[2], arguments[3] }, false);
}

long files_openat2(struct call *call)
{
	const uint64_t *arguments = call->arguments;
	union {
		struct open_how how;
		char bytes[HOW_SIZE_MAX];
	} given;

	if (arguments[3] < sizeof(given.how))
		return -EINVAL;
	if (arguments[3] > sizeof(given))
		return -E2BIG;
	if (call_read(call, arguments[2], &given, arguments[3]) < 0)
		return -errno;
	for (size_t i = sizeof(given.how); i < arguments[3]; i++)
		if (given.bytes[i])
			return -E2BIG;
	return open_file(call, (int)arguments[0], arguments[1], given.how, true);
}

/* An O_PATH descriptor for a file that a call names in the manner of fstatat(). */
static int find_file(const struct call *call, int folder, uint64_t name, uint64_t at_flags)
{
	auto_path struct call_path path = CALL_PATH_NONE;
	int flags = at_flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0;

	if (locate(call, &path, folder, name, flags, 0) < 0)
		return -1;
	if (!path.name[0] && at_flags & AT_EMPTY_PATH)
		return take_fd(&path.folder);
	return openat(path.folder, path.name, O_PATH | flags);
}

/* The filter sends only a mode that has one of the bits. Takes `found`. */
static long change_mode(int found, uint64_t mode)
{
	auto_close int fd = found;
	struct stat file;

	if (fd < 0 || fstat(fd, &file) < 0)
		return -errno;
	if (!S_ISDIR(file.st_mode))
		return -EPERM;
	return call_result(chmod(call_link_to(fd).text, mode & ALLPERMS));
}

long files_chmod(struct call *call)
{
	return change_mode(find_file(call, AT_FDCWD, call->arguments[0], 0), call->arguments[1]);
}

long files_fchmod(struct call *call)
{
	return change_mode(call_get_fd(call, (int)call->arguments[0]), call->arguments[1]);
}

long files_fchmodat(struct call *call)
{
	const uint64_t *arguments = call->arguments;

	return change_mode(find_file(call, (int)arguments[0], arguments[1], 0), arguments[2]);
}

long files_fchmodat2(struct call *call)
{
	const uint64_t *arguments = call->arguments;

	return change_mode(find_file(call, (int)arguments[0], arguments[1], arguments[3]),
			   arguments[2]);
}

/* Takes `found`. */
static long set_attribute(const struct call *call, int found)
{
	const uint64_t *arguments = call->arguments;
	char name[XATTR_NAME_MAX + 1], value[XATTR_SIZE_MAX];
	auto_close int fd = found;

	if (fd < 0 || call_read_text(call, arguments[1], name, sizeof(name)) < 0)
		return -errno;
	if (arguments[3] > sizeof(value))
		return -E2BIG;
	if (call_read(call, arguments[2], value, arguments[3]) < 0)
		return -errno;
	if (grants_privilege(fd))
		return -EPERM;
	return call_result(
		setxattr(call_link_to(fd).text, name, value, arguments[3], (int)arguments[4]));
}

long files_setxattr(struct call *call)
{
	return set_attribute(call, find_file(call, AT_FDCWD, call->arguments[0], 0));
}

long files_lsetxattr(struct call *call)
{
	return set_attribute(call,
			     find_file(call, AT_FDCWD, call->arguments[0], AT_SYMLINK_NOFOLLOW));
}

long files_fsetxattr(struct call *call)
{
	return set_attribute(call, call_get_fd(call, (int)call->arguments[0]));
}
