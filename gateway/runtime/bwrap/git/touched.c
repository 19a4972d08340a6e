#include "gateway/runtime/bwrap/git/touched.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/host_path.h"
#include "base/text.h"
#include "gateway/runtime/bwrap/git/files.h"
#include "gateway/runtime/bwrap/git/index.h"

#define TOUCHED_MAX 2048

struct git_touched_folder {
	char *path;
	int fd; /* finds it wherever the workload moves it */
	dev_t device;
	ino_t inode;
};

static bool is_same(const struct git_touched_folder *folder, const struct stat *status)
{
	return folder->device == status->st_dev && folder->inode == status->st_ino;
}

static void forget_removed(struct git_touched *touched)
{
	size_t kept = 0;

	for (size_t i = 0; i < touched->count; i++) {
		struct git_touched_folder folder = touched->folders[i];
		struct stat status;

		if (fstat(folder.fd, &status) < 0 || status.st_nlink) {
			touched->folders[kept++] = folder;
		} else {
			close(folder.fd);
			free(folder.path);
		}
	}
	touched->count = kept;
}

bool git_touched_add(struct git_touched *touched, const char *folder)
{
	auto_close int fd = path_open(AT_FDCWD, folder);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return errno == ENOENT;
	for (size_t i = 0; i < touched->count; i++)
		if (is_same(&touched->folders[i], &status))
			return true;
	if (touched->count == TOUCHED_MAX)
		forget_removed(touched);
	if (touched->count == TOUCHED_MAX)
		return false;
	touched->folders =
		mem_resize(touched->folders, touched->count + 1, sizeof(*touched->folders));
	touched->folders[touched->count++] =
		(struct git_touched_folder){ mem_strdup(folder), take_fd(&fd), status.st_dev,
					     status.st_ino };
	return true;
}

static void check(const struct git_touched_folder *folder, struct strings *notes)
{
	auto_with(strings_free) struct strings forged = { 0 };
	struct stat status;
	bool stayed = lstat(folder->path, &status) == 0 && is_same(folder, &status);
	auto_free char *path =
		stayed ? mem_strdup(folder->path) : mem_printf("/proc/self/fd/%d", folder->fd);

	git_list_forged_indexes(path, &forged);
	for (size_t i = 0; i < forged.count; i++) {
		const char *name = git_name(forged.items[i]);
		auto_free char *aside = mem_printf("%s/forged-%s", path, name), *line = NULL;
		bool gone = rename(forged.items[i], aside) == 0 || unlink(forged.items[i]) == 0;

		line = mem_printf(
			"%s/%s was not written by git, and could have it write outside the checkout; %s",
			folder->path, name,
			gone ? "it is set aside, and `git reset` makes a new one"
			     : "remove it before you run git there");
		strings_take(notes, text_printable(line));
	}
}

void git_touched_check(const struct git_touched *touched, struct strings *notes)
{
	for (size_t i = 0; i < touched->count; i++)
		check(&touched->folders[i], notes);
}

void git_touched_free(struct git_touched *touched)
{
	for (size_t i = 0; i < touched->count; i++) {
		close(touched->folders[i].fd);
		free(touched->folders[i].path);
	}
	free(touched->folders);
}
