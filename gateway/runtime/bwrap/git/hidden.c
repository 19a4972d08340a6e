#include "gateway/runtime/bwrap/git/hidden.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"
#include "gateway/runtime/bwrap/git/config/files.h"
#include "gateway/runtime/bwrap/git/plumbing.h"
#include "gateway/runtime/bwrap/held/store/store.h"

struct git_hidden_list {
	char *folder, *path;
	int fd;
};

static char *list_path(const char *folder)
{
	struct error ignored;
	auto_free char *home = store_home(&ignored);
	struct stat status;

	if (!home || stat(folder, &status) < 0 || file_make_folders(home, 0700, &ignored) < 0)
		return NULL;
	return mem_printf("%s/hidden-%ju-%ju", home, (uintmax_t)status.st_dev,
			  (uintmax_t)status.st_ino);
}

/* The last task may remove the list while we wait for it. */
static int lock_list(const char *path, int flags, int how)
{
	for (;;) {
		auto_close int fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC | flags, 0600);
		struct stat status;

		if (fd < 0 || flock(fd, how) < 0 || fstat(fd, &status) < 0)
			return -1;
		if (status.st_nlink)
			return take_fd(&fd);
	}
}

static int join(struct git_hidden *hidden, const char *folder)
{
	auto_free char *path = list_path(folder);
	int fd = path ? lock_list(path, O_CREAT, LOCK_SH) : -1;

	if (fd < 0)
		return -1;
	hidden->lists = mem_grow(hidden->lists, hidden->count, sizeof(*hidden->lists));
	hidden->lists[hidden->count++] =
		(struct git_hidden_list){ mem_strdup(folder), take_pointer(&path), fd };
	return fd;
}

void git_hidden_mark(struct git_hidden *hidden, const char *folder, const char *top,
		     const char *path)
{
	auto_with(git_edits_free) struct git_edits edits = { 0 };
	auto_git_entries struct git_entries index = { 0 };
	const char *name = path + strlen(top) + 1;
	int list;

	if (!git_read_index(folder, -1, name, &index) || !index.count ||
	    (list = join(hidden, folder)) < 0)
		return;
	/* Another task may have taken its marks away before we had the lock. */
	git_entries_free(&index);
	git_read_index(folder, -1, name, &index);
	for (size_t i = 0; i < index.count; i++)
		if (!index.items[i].skipped && !git_is_unmerged(&index.items[i]))
			git_add_path(&edits.skipped, index.items[i].path);
	if (file_write_all(list, buffer_view(&edits.skipped)) == 0)
		git_edits_commit(&edits, folder);
}

static void unmark(const struct git_hidden_list *list)
{
	auto_close int fd = lock_list(list->path, 0, LOCK_EX | LOCK_NB);
	auto_with(git_edits_free) struct git_edits edits = { 0 };
	auto_git_entries struct git_entries index = { 0 };
	auto_buffer struct buffer names = { 0 };
	struct cursor rest, name;

	if (fd < 0 || !git_read(list->path, &names) ||
	    !git_read_index(list->folder, -1, NULL, &index))
		return;
	for (rest = buffer_view(&names); cursor_until(&rest, '\0', &name);)
		if (git_entries_find(&index, (const char *)name.data).skipped)
			git_add_path(&edits.unskipped, (const char *)name.data);
	if (git_edits_commit(&edits, list->folder))
		unlink(list->path);
}

void git_hidden_unmark(const struct git_hidden *hidden)
{
	for (size_t i = 0; i < hidden->count; i++)
		unmark(&hidden->lists[i]);
}

void git_hidden_free(struct git_hidden *hidden)
{
	for (size_t i = 0; i < hidden->count; i++) {
		flock(hidden->lists[i].fd, LOCK_UN);
		close(hidden->lists[i].fd);
	}
	git_hidden_unmark(hidden);
	for (size_t i = 0; i < hidden->count; i++) {
		free(hidden->lists[i].folder);
		free(hidden->lists[i].path);
	}
	free(hidden->lists);
}
