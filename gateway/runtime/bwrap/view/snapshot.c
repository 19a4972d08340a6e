#include "gateway/runtime/bwrap/view/snapshot.h"

#include <fcntl.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/shared/dirs.h"

/* A larger file is mounted. Past this many items, no further folder is taken. */
#define FILE_MAX (16 << 10)
#define ITEMS_MAX 2048
#define OPEN_TO_ALL (S_IROTH | S_IXOTH)

struct item {
	const char *path;
	const char *top; /* the path of the view's entry that it is part of */
	mode_t mode;
	bool is_mounted;
	struct buffer content; /* a file's bytes, a link's target, or a folder's names with NULs */
};

/* A file that the workload could not have read is copied as an empty one that it cannot read. */
static int copy_file(struct item *item, int folder, const char *name, size_t size)
{
	auto_close int fd = -1;

	errno = EACCES;
	if (item->mode & S_IROTH || !dirs_is_root())
		fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	item->mode = S_IFREG | (fd < 0 ? 0 : S_IRUSR | (item->mode & 0755));
	if (fd < 0)
		return errno == EACCES ? 0 : -1;
	if (read(fd, buffer_reserve(&item->content, size + 1), size + 1) != (ssize_t)size)
		return -1;
	item->content.size = size;
	return 0;
}

static void add_item(struct view *view, const char *top, int folder, const char *path)
{
	const char *name = basename(path);
	auto_free char *target = NULL;
	struct stat status;
	struct item *item;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0 ||
	    (S_ISLNK(status.st_mode) && !(target = path_read_link(path))))
		return;
	item = map_get(&view->snapshot, path, sizeof(*item));
	item->top = top;
	item->mode = status.st_mode;
	if (target)
		buffer_add_text(&item->content, target);
	else
		item->is_mounted = !S_ISREG(status.st_mode) || status.st_size > FILE_MAX ||
				   copy_file(item, folder, name, (size_t)status.st_size) < 0;
}

static struct item *take(struct view *view, const char *path)
{
	struct item *item = map_find(&view->snapshot, path);
	auto_with(strings_free) struct strings names = { 0 };
	auto_close int folder = -1;
	struct view_entry *entry;
	struct stat status;

	if (item && !item->is_mounted)
		return S_ISDIR(item->mode) ? item : NULL;
	if (view->snapshot.count > ITEMS_MAX || (folder = path_open(AT_FDCWD, path)) < 0 ||
	    fstat(folder, &status) < 0 || ~status.st_mode & OPEN_TO_ALL ||
	    !view_is_system(view, path) || file_list(folder, ".", &names) < 0)
		return NULL;
	if (!item) {
		entry = view_add(view, VIEW_SYSTEM, path);
		entry->is_snapshot = true;
		item = map_get(&view->snapshot, path, sizeof(*item));
		item->top = entry->path;
	}
	item->mode = S_IFDIR | 0755;
	item->is_mounted = false;
	for (size_t i = 0; i < names.count; i++) {
		auto_free char *inner = path_join(path, names.items[i]);

		buffer_add(&item->content, names.items[i], strlen(names.items[i]) + 1);
		add_item(view, item->top, folder, inner);
	}
	return item;
}

bool snapshot_take(struct view *view, const char *folder, struct strings *names)
{
	const struct item *item = take(view, folder);
	struct cursor rest, name;

	if (!item)
		return false;
	for (rest = buffer_view(&item->content); cursor_until(&rest, '\0', &name);)
		strings_add(names, (const char *)name.data);
	return true;
}

struct buffer *snapshot_content(const struct view *view, const char *path)
{
	struct item *item = map_find(&view->snapshot, path);

	return item && S_ISREG(item->mode) && !item->is_mounted ? &item->content : NULL;
}

bool snapshot_has_folder_of(const struct view *view, const char *path)
{
	auto_free char *parent = path_parent(path);
	const struct item *folder = map_find(&view->snapshot, parent);

	return folder && S_ISDIR(folder->mode) && !folder->is_mounted &&
	       view_is_system(view, parent);
}

bool snapshot_put(struct view *view, const char *path, const char *text)
{
	auto_free char *parent = path_parent(path);
	const struct item *folder = view_is_system(view, path) ? take(view, parent) : NULL;
	struct item *item;

	if (!folder)
		return false;
	item = map_get(&view->snapshot, path, sizeof(*item));
	buffer_free(&item->content);
	*item = (struct item){ item->path, folder->top, S_IFREG | 0644 };
	buffer_add_text(&item->content, text);
	return true;
}

/* From the entry's top, or NULL if the item is not below it. */
static const char *name_in(const struct item *item, const struct view_entry *entry)
{
	const char *rest = item->top == entry->path ? item->path + strlen(entry->path) : "";

	return rest[0] ? rest + 1 : NULL;
}

static int make_item(struct item *item, int folder, const char *name)
{
	auto_close int file = -1;

	if (S_ISDIR(item->mode))
		return mkdirat(folder, name, 0755);
	if (S_ISLNK(item->mode))
		return symlinkat(buffer_text(&item->content), folder, name);
	file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, item->mode & 0777);
	if (file < 0 || item->is_mounted)
		return file < 0 ? -1 : 0;
	return file_write_all(file, buffer_view(&item->content));
}

int snapshot_fill(const struct view *view, const struct view_entry *entry, int folder)
{
	for (size_t i = 0; i < view->snapshot.count; i++) {
		const char *name = name_in(view->snapshot.items[i], entry);

		if (name && make_item(view->snapshot.items[i], folder, name) < 0)
			return -1;
	}
	return 0;
}

/* A new mount has the flags of its source. What the host has removed meanwhile stays empty. */
int snapshot_bind(const struct view *view, const struct view_entry *entry, const char *source,
		  const char *target)
{
	for (size_t i = 0; i < view->snapshot.count; i++) {
		const struct item *item = view->snapshot.items[i];
		const char *name = item->is_mounted && !view_covers(view, item->path)
					   ? name_in(item, entry)
					   : NULL;
		auto_free char *from = name ? path_join(source, name) : NULL;
		auto_free char *to = name ? path_join(target, name) : NULL;

		if (name && mount(from, to, NULL, MS_BIND | MS_REC, NULL) < 0 && errno != ENOENT)
			return -1;
	}
	return 0;
}

void snapshot_free(struct view *view)
{
	for (size_t i = 0; i < view->snapshot.count; i++)
		buffer_free(&((struct item *)view->snapshot.items[i])->content);
	map_free(&view->snapshot);
}
