/*
 * mount_setattr() came with Linux 5.12. Before it, flags could only be changed by mount(2), on one
 * attached mount at a time. So there a fork attaches the tree in a mount namespace of its own,
 * changes each mount that a path can reach, and clones the result.
 */
#include "gateway/runtime/bwrap/view/mount_flags.h"

#include <limits.h>
#include <mntent.h>
#include <sched.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/linux.h"
#include "gateway/runtime/bwrap/view/apart.h"

#define BENCH "/dev"
#define PLACE BENCH "/outgate-tree"
#define CLONE (OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)

struct tree {
	int fd;
	bool read_only;
};

/* The flags of access times stay by themselves. The others have to be named again. */
static int remount(const char *path, bool read_only)
{
	unsigned long flags = MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV;
	struct statvfs now;

	if (statvfs(path, &now) < 0)
		return -1;
	if (read_only || now.f_flag & ST_RDONLY)
		flags |= MS_RDONLY;
	if (now.f_flag & ST_NOEXEC)
		flags |= MS_NOEXEC;
	return mount(NULL, path, NULL, flags, NULL);
}

int mount_flags_freeze(const char *path)
{
	return remount(path, true);
}

/* Each mount comes after those that it stands on, and before any that covers it. */
static int list_mounts(struct strings *places)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	static char line[8 * PATH_MAX];
	struct mntent entry;

	if (!table)
		return -1;
	while (getmntent_r(table, &entry, line, sizeof(line)))
		if (path_within(entry.mnt_dir, PLACE))
			strings_add(places, entry.mnt_dir);
	endmntent(table);
	errno = ENOENT;
	return places->count ? 0 : -1;
}

static bool is_covered(const struct strings *places, size_t which)
{
	for (size_t later = which + 1; later < places->count; later++)
		if (path_within(places->items[which], places->items[later]))
			return true;
	return false;
}

/* A place that is closed to us is closed to the workload. One that has moved is an error. */
static int remount_place(const char *place, bool read_only)
{
	auto_close int fd = path_open(AT_FDCWD, place);
	auto_free char *path = mem_printf("/proc/self/fd/%d", fd);

	if (fd < 0)
		return errno == EACCES ? 0 : -1;
	return remount(path, read_only);
}

static int clone_remounted(const void *context)
{
	auto_with(strings_free) struct strings places = { 0 };
	const struct tree *tree = context;
	struct stat top;

	if (fstat(tree->fd, &top) < 0 || unshare(CLONE_NEWNS) < 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("outgate", BENCH, "tmpfs", 0, NULL) < 0 ||
	    (S_ISDIR(top.st_mode) ? mkdir(PLACE, 0700) : mknod(PLACE, S_IFREG, 0)) < 0 ||
	    move_mount(tree->fd, "", AT_FDCWD, PLACE, MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
	    mount(NULL, BENCH, NULL, MS_REC | MS_PRIVATE, NULL) < 0 || list_mounts(&places) < 0)
		return -1;
	for (size_t i = 0; i < places.count; i++)
		if (!is_covered(&places, i) && remount_place(places.items[i], tree->read_only) < 0)
			return -1;
	return open_tree(AT_FDCWD, PLACE, CLONE | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW);
}

int mount_flags_clone(int folder, const char *path, unsigned int flags, bool read_only)
{
	struct mount_attr attributes = {
		.attr_set =
			MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (read_only ? MOUNT_ATTR_RDONLY : 0),
		.propagation = MS_PRIVATE,
	};
	auto_close int tree = open_tree(folder, path, CLONE | flags);

	if (tree < 0)
		return -1;
	if (mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
			  sizeof(attributes)) == 0)
		return take_fd(&tree);
	return errno == ENOSYS ? apart_open(clone_remounted, &(struct tree){ tree, read_only })
			       : -1;
}
