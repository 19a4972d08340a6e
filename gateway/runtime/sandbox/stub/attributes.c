#include "gateway/runtime/sandbox/stub/attributes.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define SET_ID (S_ISUID | S_ISGID)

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

/* An O_PATH descriptor for the file that a call names. */
static int find_file(const struct call *call, int flags)
{
	auto_path struct call_path path = CALL_PATH_NONE;

	if (call_read_text(call, call->arguments[0], path.name, sizeof(path.name)) < 0 ||
	    call_locate(call, &path, flags) < 0)
		return -1;
	return openat(path.folder, path.name, O_PATH | flags);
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

long attributes_setxattr(struct call *call)
{
	return set_attribute(call, find_file(call, 0));
}

long attributes_lsetxattr(struct call *call)
{
	return set_attribute(call, find_file(call, O_NOFOLLOW));
}

long attributes_fsetxattr(struct call *call)
{
	return set_attribute(call, call_get_fd(call, (int)call->arguments[0]));
}
