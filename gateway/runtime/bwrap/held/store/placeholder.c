#include "gateway/runtime/bwrap/held/store/placeholder.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"

/* 2 January 1980, which every file system can store. */
#define MARK 315619202

bool placeholder_is(struct node node)
{
	auto_with(strings_free) struct strings names = { 0 };
	auto_close int folder = -1;
	struct stat status;

	if (fstatat(node.folder, node.name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    status.st_mtime != MARK)
		return false;
	if (S_ISREG(status.st_mode))
		return !status.st_size;
	folder = tree_open(node);
	return tree_list(folder, &names) == 0 && !names.count;
}

static int open_node(struct node node, int flags)
{
	return openat(node.folder, node.name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

int placeholder_share(struct node node)
{
	int fd = open_node(node, O_RDONLY);

	if (fd >= 0)
		flock(fd, LOCK_SH | LOCK_NB);
	return fd;
}

int placeholder_make(struct node node, bool folder, const char *text)
{
	auto_close int fd = -1;

	if (folder && mkdirat(node.folder, node.name, 0700) < 0)
		return -1;
	fd = open_node(node, folder ? O_RDONLY : O_RDWR | O_CREAT | O_EXCL);
	if (fd < 0 || (text && !folder && file_write_all(fd, cursor_of_text(text)) < 0))
		return -1;
	flock(fd, LOCK_SH | LOCK_NB);
	fchmod(fd, folder ? 0755 : 0644);
	if (futimens(fd, (struct timespec[]){ { MARK, 0 }, { MARK, 0 } }) < 0)
		return -1;
	return take_fd(&fd);
}

void placeholder_leave(struct node node, int *fd)
{
	struct stat own, named;

	if (*fd >= 0 && (flock(*fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
	    fstat(*fd, &own) == 0 && own.st_mtime == MARK &&
	    fstatat(node.folder, node.name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	    file_is_same(&own, &named))
		unlinkat(node.folder, node.name, S_ISDIR(own.st_mode) ? AT_REMOVEDIR : 0);
	cleanup_close(fd);
}

void placeholder_clear(struct node node)
{
	int fd = placeholder_is(node) ? placeholder_share(node) : -1;

	placeholder_leave(node, &fd);
}
