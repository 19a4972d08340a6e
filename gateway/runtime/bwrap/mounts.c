/*
 * We assemble the tree, not bubblewrap, because it takes mounts by descriptor: those can be
 * id-mapped, can stand on a symbolic link, and cannot be led astray by one.
 *
 * One tmpfs, the stage, holds all that is ours: the root's skeleton, the fresh folders and the
 * files that we supply. So one bound covers them all, and snapshots have their own. The host's
 * trees are cloned before the stage covers any of them. Nothing is ever created outside the stage,
 * and no mount propagates in or out.
 */
#include "gateway/runtime/bwrap/mounts.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/linux.h"
#include "gateway/runtime/bwrap/devices.h"
#include "gateway/runtime/bwrap/held/store/cow.h"
#include "gateway/runtime/bwrap/stub/packet.h"
#include "gateway/runtime/bwrap/view/idmap.h"
#include "gateway/runtime/bwrap/view/mount_flags.h"
#include "gateway/runtime/bwrap/view/snapshot.h"

#define STAGE_FILES_LEAST 4096
#define STAGE_FILES_MOST (1 << 20)
/* The keeper makes the workload's files, so its cgroup is not charged for them. */
#define MEMORY_PER_FILE 2048
/* Its files are many, few kB each and read-only. A ramfs makes and frees those faster. */
#define SNAPSHOTS MOUNTS_STAGE "/snapshots"
#define COW_NEEDS "; --cow takes the module overlay and Linux 5.11, or under root 5.19"

struct stage {
	struct view *view;
	const struct account *account;
	int folder, root, monitor;
	int stores; /* see cow_open() */
	dev_t device;
	unsigned int made; /* names the next thing on the stage */
};

/*
 * A detached copy of what is at a real path, with all that is mounted below it. Only its flags keep
 * the workload from a device in a share: bubblewrap is told to leave them.
 */
static int clone_tree(int root, const char *path, bool read_only)
{
	auto_close int place = path_open(root, path);

	return place < 0 ? -1
			 : mount_flags_clone(place, "", AT_EMPTY_PATH | AT_RECURSIVE, read_only);
}

static const char *cure(int error)
{
	return error == ENOSPC ? "; raise the sysctl user.max_mnt_namespaces or fs.mount-max" : "";
}

static int clone_share(const struct view_entry *entry, const struct account *account,
		       struct idmap *idmap, struct error *err)
{
	bool writable = entry->kind == VIEW_WRITABLE || entry->kind == VIEW_STATE;
	auto_close int tree =
		clone_tree(AT_FDCWD, entry->source ? entry->source : entry->path, !writable);

	if (tree < 0)
		return error_set(err, "cannot share %s: %s%s", entry->path, strerror(errno),
				 cure(errno));
	if (account->under_root && entry->owned && idmap_apply(idmap, tree, account) < 0 &&
	    writable)
		return error_set(
			err,
			"cannot id-map %s, as a writable folder must be under root: %s; use "
			"%s, share it with --ro, or run as an ordinary user",
			entry->path, strerror(errno),
			errno == ENOSYS ? "Linux 5.12 or later"
					: "a file system that can be (ext4, XFS, Btrfs)");
	return take_fd(&tree);
}

static int give_to_workload(const struct stage *stage, int folder, const char *name)
{
	return fchownat(folder, name, stage->account->host_uid, stage->account->host_gid,
			AT_SYMLINK_NOFOLLOW);
}

static int fill(const struct stage *stage, int file, const struct view_entry *entry)
{
	if (entry->late)
		return (int)packet_send(stage->monitor, &entry->late, 1, file, MSG_NOSIGNAL);
	return file_write_all(file, buffer_view(&entry->content));
}

/* The content of `entry`, if there is one, is a file's bytes or a link's target. */
static int make(const struct stage *stage, int folder, const char *name, mode_t mode,
		struct view_entry *entry)
{
	auto_close int file = -1;
	int result;

	if (S_ISDIR(mode)) {
		result = mkdirat(folder, name, mode & 07777);
	} else if (S_ISLNK(mode)) {
		result = symlinkat(buffer_text(&entry->content), folder, name);
	} else {
		file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0777);
		result = file < 0 || !entry ? file : fill(stage, file, entry);
	}
	return result < 0 ? -1 : give_to_workload(stage, folder, name);
}

/* Opens a path in the tree. If it is missing and would lie on the stage, it is made first. */
static int open_place(const struct stage *stage, const char *path, mode_t mode,
		      struct view_entry *entry)
{
	auto_free char *parent = NULL;
	auto_close int folder = -1;
	int place = path_open(stage->root, path);
	struct stat above;

	if (place >= 0 || errno != ENOENT)
		return place;
	parent = path_parent(path);
	folder = open_place(stage, parent, S_IFDIR | 0755, NULL);
	if (folder < 0 || fstat(folder, &above) < 0)
		return -1;
	errno = ENOENT;
	if (above.st_dev != stage->device || make(stage, folder, basename(path), mode, entry) < 0)
		return -1;
	return path_open(stage->root, path);
}

static int attach(struct stage *stage, int tree, const char *path)
{
	auto_close int place = -1;
	struct stat top;

	if (tree < 0 || fstat(tree, &top) < 0)
		return -1;
	place = open_place(stage, path, (S_ISDIR(top.st_mode) ? S_IFDIR : S_IFREG) | 0755, NULL);
	if (place < 0 ||
	    move_mount(tree, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
		return -1;
	/* A descriptor for the root would go on showing what is now covered. */
	return strcmp(path, "/") == 0 ? dup3(tree, stage->root, O_CLOEXEC) : 0;
}

static int make_tree(struct stage *stage, mode_t mode, struct view_entry *entry, bool read_only)
{
	auto_free char *name = mem_printf("%u", stage->made++);

	if (make(stage, stage->folder, name, mode, entry) < 0)
		return -1;
	return clone_tree(stage->folder, name, read_only);
}

/* The roots go to many places, and each copy would take memory for as long as the task runs. */
static int make_file(struct stage *stage, struct view_entry *entry)
{
	struct view_entry *file =
		entry->original ? view_add(stage->view, VIEW_FILE, entry->original) : entry;
	auto_free char *name = mem_printf("%u", file->staged);

	if (file->staged)
		return clone_tree(stage->folder, name, true);
	file->staged = stage->made;
	return make_tree(stage, S_IFREG | (file->executable ? 0755 : 0644), file, !file->held);
}

static int make_cover(struct stage *stage, const char *path)
{
	auto_close int place = path_open(stage->root, path);
	struct stat hidden;

	if (place < 0 || fstat(place, &hidden) < 0)
		return -1;
	return make_tree(stage, S_ISDIR(hidden.st_mode) ? S_IFDIR | 0555 : S_IFREG | 0444, NULL,
			 true);
}

/* Lays the overlay on a share that has just been attached. */
static int overlay(struct stage *stage, const struct view_entry *entry, int lower)
{
	auto_close int tree = cow_mount(lower, stage->stores, entry->upper);

	return attach(stage, tree, entry->path);
}

/* Not every kernel mounts from a detached tree, so the host's is put on the stage first. */
static int lay_snapshot(struct stage *stage, const struct view_entry *entry, int shared)
{
	auto_free char *source = mem_printf(MOUNTS_STAGE "/%u", stage->made++);
	auto_free char *copy = mem_printf(SNAPSHOTS "/%u", stage->made++);
	auto_free char *target = mem_printf(MOUNTS_ROOT "%s", entry->path);
	auto_close int folder = mkdir(copy, 0755) < 0 ? -1 : path_open(AT_FDCWD, copy);
	auto_close int tree = -1;

	if (folder < 0 || snapshot_fill(stage->view, entry, folder) < 0 ||
	    mkdir(source, 0755) < 0 ||
	    move_mount(shared, "", AT_FDCWD, source, MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return -1;
	tree = clone_tree(AT_FDCWD, copy, true);
	if (attach(stage, tree, entry->path) < 0)
		return -1;
	return snapshot_bind(stage->view, entry, source, target);
}

/* `shared` is the host's tree for the entry, if it has one. Takes it. */
static int carry_out(struct stage *stage, struct view_entry *entry, int shared)
{
	auto_close int fd = shared;
	struct stat top;

	if (fstat(fd, &top) == 0 && !S_ISDIR(top.st_mode) &&
	    view_covers(stage->view, entry->path)) {
		auto_close int place = open_place(stage, entry->path, S_IFREG | 0644, NULL);

		return place;
	}
	if (entry->is_snapshot)
		return lay_snapshot(stage, entry, fd);
	switch (entry->kind) {
	case VIEW_FOLDER:
		return fd = open_place(stage, entry->path, S_IFDIR | 0755, NULL);
	case VIEW_LINK:
		return fd = open_place(stage, entry->path, S_IFLNK, entry);
	case VIEW_SEED:
		return fd = open_place(stage, entry->path, S_IFREG | 0644, entry);
	case VIEW_FRESH:
		fd = make_tree(stage, S_IFDIR | 0755, NULL, false);
		break;
	case VIEW_PIN:
	case VIEW_LOCK:
		fd = clone_tree(stage->root, entry->path, entry->kind == VIEW_LOCK);
		break;
	case VIEW_FILE:
		fd = make_file(stage, entry);
		break;
	case VIEW_HIDE:
		fd = make_cover(stage, entry->path);
		break;
	default:
		break;
	}
	if (attach(stage, fd, entry->path) < 0)
		return -1;
	return entry->upper ? overlay(stage, entry, fd) : 0;
}

static bool lies_hidden(const struct view *view, const struct view_entry *entry)
{
	for (const struct view_entry *earlier = view->entries; earlier < entry; earlier++)
		if (earlier->kind == VIEW_HIDE && path_within(entry->path, earlier->path))
			return true;
	return false;
}

static int open_stage(struct stage *stage, uint64_t memory)
{
	uint64_t files = memory ? MAX(memory / MEMORY_PER_FILE, STAGE_FILES_LEAST) : UINT64_MAX;
	auto_free char *options =
		mem_printf("mode=755,size=25%%,nr_inodes=%d", (int)MIN(files, STAGE_FILES_MOST));
	struct stat status;

	if (mount("outgate", MOUNTS_STAGE, "tmpfs", MS_NOSUID | MS_NODEV, options) < 0 ||
	    mkdir(SNAPSHOTS, 0755) < 0 || mount("outgate", SNAPSHOTS, "ramfs", 0, NULL) < 0 ||
	    mkdir(MOUNTS_ROOT, 0755) < 0 ||
	    mount(MOUNTS_ROOT, MOUNTS_ROOT, NULL, MS_BIND, NULL) < 0 ||
	    stat(MOUNTS_STAGE, &status) < 0)
		return -1;
	stage->device = status.st_dev;
	stage->folder = path_open(AT_FDCWD, MOUNTS_STAGE);
	stage->root = path_open(AT_FDCWD, MOUNTS_ROOT);
	return stage->folder < 0 ? -1 : stage->root;
}

static int assemble(struct stage *stage, struct view *view, int *shared, struct error *err)
{
	auto_close int skeleton = open_stage(stage, view->memory) < 0 ? -1 : dup(stage->root);
	auto_free char *skeleton_path = mem_printf("/proc/self/fd/%d", skeleton);

	if (skeleton < 0)
		return error_errno(err, "cannot mount a private tmpfs on " MOUNTS_STAGE);
	for (size_t i = 0; i < view->count; i++)
		if (!lies_hidden(view, &view->entries[i]) &&
		    carry_out(stage, &view->entries[i], take_fd(&shared[i])) < 0)
			return error_set(err, "cannot mount %s in the sandbox: %s%s",
					 view->entries[i].path, strerror(errno),
					 view->entries[i].upper ? COW_NEEDS : "");
	if (mount_flags_freeze(skeleton_path) < 0)
		return error_errno(err, "cannot make the sandbox's root read-only");
	return 0;
}

static int clone_shares(const struct view *view, const struct account *account, int *shared,
			struct error *err)
{
	auto_with(idmap_free) struct idmap idmap = IDMAP_NONE;

	for (size_t i = 0; i < view->count; i++) {
		shared[i] = -1;
		if (!view_is_hosts(view->entries[i].kind) && !view->entries[i].source)
			continue;
		shared[i] = clone_share(&view->entries[i], account, &idmap, err);
		if (shared[i] < 0)
			return -1;
	}
	return 0;
}

/* On failure the caller exits, which closes what is still open. */
int mounts_build(struct view *view, const struct account *account, int monitor, struct error *err)
{
	auto_free int *shared = mem_resize(NULL, view->count, sizeof(*shared));
	struct stage stage = { .view = view, .account = account, .monitor = monitor, .made = 1 };
	mode_t mask = umask(0);

	if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return error_errno(err, "cannot detach the sandbox's mounts from the host's");
	if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
		return error_set(
			err,
			"cannot mount /proc for the sandbox: %s; in a container, leave /proc "
			"unmasked (--security-opt systempaths=unconfined)",
			strerror(errno));
	view_sort(view);
	stage.stores = cow_open(view);
	if (clone_shares(view, account, shared, err) < 0 ||
	    assemble(&stage, view, shared, err) < 0 || devices_mount(err) < 0)
		return -1;
	close(stage.folder);
	close(stage.root);
	cleanup_close(&stage.stores);
	umask(mask);
	return 0;
}
