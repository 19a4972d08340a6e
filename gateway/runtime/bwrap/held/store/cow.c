#include "gateway/runtime/bwrap/held/store/cow.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/xattr.h>

#include "base/host_path.h"
#include "base/linux.h"

/* The overlay's own folder. While it is there, the record is not settled. */
#define WORK "work"

char *cow_prepare(const struct store *store, const char *path, const struct account *account)
{
	unsigned int number;
	auto_close int record = store_add(store, path, &number);
	struct stat top;

	if (record < 0 || stat(path, &top) < 0 || mkdirat(record, WORK, 0700) < 0 ||
	    mkdirat(record, STORE_AFTER, 0700) < 0 ||
	    fchmodat(record, STORE_AFTER, (top.st_mode & 0777) | S_IRWXU, 0) < 0 ||
	    fchownat(record, STORE_AFTER, account->host_uid, account->host_gid, 0) < 0)
		return NULL;
	return mem_printf("%s/" STORE_RECORD, store->path, number);
}

int cow_open(const struct view *view)
{
	for (size_t i = 0; i < view->count; i++) {
		auto_free char *store =
			view->entries[i].upper ? path_parent(view->entries[i].upper) : NULL;

		if (store)
			return tree_open((struct node){ AT_FDCWD, store });
	}
	return -1;
}

/* Named by descriptor, a layer needs no escapes, and its path does not show in the sandbox. */
static int set_layer(int overlay, const char *option, int folder, const char *name)
{
	auto_free char *path = mem_printf("/proc/self/fd/%d/%s", folder, name);

	return fsconfig(overlay, FSCONFIG_SET_STRING, option, path, 0);
}

int cow_mount(int lower, int store, const char *location)
{
	auto_close int record = tree_open((struct node){ store, basename(location) });
	auto_close int overlay = fsopen("overlay", FSOPEN_CLOEXEC);

	if (overlay < 0 || set_layer(overlay, "lowerdir", lower, ".") < 0 ||
	    set_layer(overlay, "upperdir", record, STORE_AFTER) < 0 ||
	    set_layer(overlay, "workdir", record, WORK) < 0 ||
	    fsconfig(overlay, FSCONFIG_SET_FLAG, "userxattr", NULL, 0) < 0 ||
	    fsconfig(overlay, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return fsmount(overlay, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

static bool is_later(struct timespec first, struct timespec second)
{
	return first.tv_sec != second.tv_sec ? first.tv_sec > second.tv_sec
					     : first.tv_nsec > second.tv_nsec;
}

/* What the host changed meanwhile is not what the workload saw. A FIFO stands for the unknown. */
static int keep_leaf(struct node host, struct node before, const struct stat *status,
		     struct timespec start)
{
	if (!is_later(status->st_ctim, start) && tree_copy(host, before) == 0)
		return 0;
	tree_remove(before);
	return mknodat(before.folder, before.name, S_IFIFO | 0600, 0);
}

/* `covered`: the workload saw nothing of the host's here, as it had removed a folder above. */
static int keep_before(struct node host, struct node before, struct node after, bool covered,
		       struct timespec start, unsigned int depth)
{
	auto_with(strings_free) struct strings names = { 0 };
	auto_close int hosts = -1, befores = -1, afters = -1;
	struct stat status;
	char opaque = 0;

	if (fstatat(host.folder, host.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	if (!S_ISDIR(status.st_mode))
		return keep_leaf(host, before, &status, start);
	if (S_ISDIR(tree_mode(after)) &&
	    fchmodat(after.folder, after.name, 0700 | tree_mode(after), 0) == 0)
		afters = tree_open(after);
	covered |= afters < 0 ||
		   (fgetxattr(afters, "user.overlay.opaque", &opaque, 1) == 1 && opaque == 'y');
	if (depth == TREE_DEPTH_MAX || (hosts = tree_open(host)) < 0 ||
	    mkdirat(before.folder, before.name, 0700) < 0 || (befores = tree_open(before)) < 0 ||
	    tree_list(covered ? hosts : afters, &names) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];

		if (keep_before((struct node){ hosts, name }, (struct node){ befores, name },
				(struct node){ afters, name }, covered, start, depth + 1) < 0)
			return -1;
	}
	return 0;
}

bool cow_is_open(const struct record *record)
{
	return tree_mode((struct node){ record->folder, WORK });
}

/* The whiteouts are devices, which changes_prune() then removes. */
int cow_settle(const struct record *record)
{
	struct node before = { record->folder, STORE_BEFORE }, work = { record->folder, WORK };
	auto_close int host = -1;
	struct stat made;

	if (!cow_is_open(record))
		return 0;
	host = path_open(AT_FDCWD, record->path);
	if (fstatat(record->folder, "path", &made, 0) < 0 || tree_remove(before) < 0 ||
	    keep_before((struct node){ host, "." }, before,
			(struct node){ record->folder, STORE_AFTER }, false, made.st_mtim, 0) < 0)
		return -1;
	return tree_remove(work);
}
