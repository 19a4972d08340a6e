#include "gateway/runtime/bwrap/git/touched.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/host_path.h"
#include "base/text.h"
#include "gateway/runtime/bwrap/git/config/files.h"
#include "gateway/runtime/bwrap/git/index.h"
#include "gateway/runtime/bwrap/git/replacements.h"
#include "gateway/runtime/bwrap/git/staged.h"

#define TOUCHED_MAX 2048

struct git_touched_folder {
	char *path;
	int fd; /* finds it wherever the workload moves it */
	dev_t device;
	ino_t inode;
	struct git_baseline baseline;
};

static void folder_free(struct git_touched_folder *folder)
{
	close(folder->fd);
	free(folder->path);
	git_baseline_free(&folder->baseline);
}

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

		if (fstat(folder.fd, &status) < 0 || status.st_nlink)
			touched->folders[kept++] = folder;
		else
			folder_free(&folder);
	}
	touched->count = kept;
}

bool git_touched_add(struct git_touched *touched, const char *folder)
{
	auto_close int fd = path_open(AT_FDCWD, folder);
	struct git_baseline baseline;
	struct stat status;

	if (touched->closed)
		return true;
	if (fd < 0 || fstat(fd, &status) < 0)
		return errno == ENOENT;
	for (size_t i = 0; i < touched->count; i++)
		if (is_same(&touched->folders[i], &status))
			return true;
	if (touched->count == TOUCHED_MAX)
		forget_removed(touched);
	if (touched->count == TOUCHED_MAX)
		return false;
	if (!git_baseline_take(&baseline, folder)) {
		git_baseline_free(&baseline);
		return false;
	}
	touched->folders =
		mem_resize(touched->folders, touched->count + 1, sizeof(*touched->folders));
	touched->folders[touched->count++] =
		(struct git_touched_folder){ mem_strdup(folder), take_fd(&fd), status.st_dev,
					     status.st_ino, baseline };
	return true;
}

void git_touched_add_checkout(struct git_touched *touched, const char *folder, const char *top)
{
	strings_add(&touched->checkouts, folder);
	strings_add(&touched->checkouts, top);
}

void git_touched_add_whole(struct git_touched *touched, const char *folder)
{
	git_touched_add(touched, folder);
	for (size_t i = 0; i < touched->count; i++)
		if (strcmp(touched->folders[i].path, folder) == 0)
			git_baseline_free(&touched->folders[i].baseline);
}

/* The git folder's own word on its checkout is the workload's, and may be missing. */
static bool hold_staged(const struct git_touched *touched, const char *folder,
			const struct git_baseline *baseline, const struct held_outcome *outcome,
			struct strings *notes)
{
	auto_with(strings_free) struct strings tops = { 0 };
	char *named = git_top_of(folder);
	bool held = true;

	if (named)
		strings_take(&tops, named);
	for (size_t i = 0; i < touched->checkouts.count; i += 2)
		if (strcmp(touched->checkouts.items[i], folder) == 0 &&
		    !strings_have(&tops, touched->checkouts.items[i + 1]))
			strings_add(&tops, touched->checkouts.items[i + 1]);
	for (size_t i = 0; i < tops.count; i++)
		held &= git_hold_staged(folder, tops.items[i], baseline, outcome, notes);
	return held;
}

static void set_aside(const char *folder, const char *shown, const char *name, const char *fault,
		      struct strings *notes)
{
	auto_free char *path = path_join(folder, name), *line = NULL;
	auto_free char *aside = mem_printf("%s/forged-%s", folder, name);
	bool gone = rename(path, aside) == 0 || unlink(path) == 0;

	line = mem_printf("%s/%s %s; %s", shown, name, fault,
			  gone ? "it is set aside, and `git reset` makes a new one"
			       : "remove it before you run git there");
	strings_take(notes, text_printable(line));
}

static void check(const struct git_touched *touched, const struct git_touched_folder *folder,
		  const struct held_outcome *outcome, struct strings *notes)
{
	auto_with(strings_free) struct strings forged = { 0 };
	struct stat status;
	bool stayed = lstat(folder->path, &status) == 0 && is_same(folder, &status);
	auto_free char *path =
		stayed ? mem_strdup(folder->path) : mem_printf("/proc/self/fd/%d", folder->fd);
	auto_free char *real = stayed ? mem_strdup(path) : path_read_link(path);

	if (real)
		git_hold_replacements(real, &folder->baseline.replacements, notes);
	git_list_forged_indexes(path, &forged);
	for (size_t i = 0; i < forged.count; i++)
		set_aside(path, folder->path, basename(forged.items[i]),
			  "was not written by git, and could have it write outside the checkout",
			  notes);
	if (!forged.count && real &&
	    !hold_staged(touched, real, &folder->baseline, outcome, notes) &&
	    git_has(path, "index"))
		set_aside(path, folder->path, "index",
			  "may have held files staged, and git failed to take them out", notes);
}

void git_touched_check(struct git_touched *touched, const struct held_outcome *outcome,
		       struct strings *notes)
{
	touched->closed = true;
	for (size_t i = 0; i < touched->count; i++)
		check(touched, &touched->folders[i], outcome, notes);
}

void git_touched_free(struct git_touched *touched)
{
	for (size_t i = 0; i < touched->count; i++)
		folder_free(&touched->folders[i]);
	free(touched->folders);
	strings_free(&touched->checkouts);
}
