#include "gateway/runtime/bwrap/git/touched.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/config/files.h"
#include "gateway/runtime/bwrap/git/index.h"
#include "gateway/runtime/bwrap/git/objects.h"
#include "gateway/runtime/bwrap/git/offers.h"
#include "gateway/runtime/bwrap/git/replacements.h"
#include "gateway/runtime/bwrap/git/staged.h"

#define TOUCHED_MAX 2048

struct git_touched_folder {
	char *path;
	int fd; /* finds it wherever the workload moves it */
	struct stat status;
	struct git_baseline baseline;
	struct git_objects objects;
};

static void folder_free(struct git_touched_folder *folder)
{
	close(folder->fd);
	free(folder->path);
	git_baseline_free(&folder->baseline);
	map_free(&folder->objects.changed);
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

static struct git_touched_folder *find_or_add(struct git_touched *touched, const char *path)
{
	auto_close int fd = path_open(AT_FDCWD, path);
	struct git_touched_folder folder = { .objects.all = !git_has(path, "HEAD") };

	if (fd < 0 || fstat(fd, &folder.status) < 0)
		return NULL;
	for (size_t i = 0; i < touched->count; i++)
		if (file_is_same(&touched->folders[i].status, &folder.status))
			return &touched->folders[i];
	if (touched->count == TOUCHED_MAX)
		forget_removed(touched);
	if (touched->count == TOUCHED_MAX || !git_baseline_take(&folder.baseline, path))
		return errno = EDQUOT, NULL;
	folder.path = mem_strdup(path);
	folder.fd = take_fd(&fd);
	touched->folders = mem_resize(touched->folders, touched->count + 1, sizeof(folder));
	touched->folders[touched->count] = folder;
	return &touched->folders[touched->count++];
}

bool git_touched_add(struct git_touched *touched, const char *path, const char *object)
{
	struct git_touched_folder *folder = touched->closed ? NULL : find_or_add(touched, path);

	if (folder && object)
		git_objects_note(&folder->objects, object);
	return folder || touched->closed || errno == ENOENT;
}

void git_touched_add_checkout(struct git_touched *touched, const char *folder, const char *top)
{
	strings_add(&touched->checkouts, folder);
	strings_add(&touched->checkouts, top);
}

void git_touched_add_whole(struct git_touched *touched, const char *path)
{
	struct git_touched_folder *folder = find_or_add(touched, path);

	if (!folder)
		return;
	git_baseline_free(&folder->baseline);
	folder->objects.all = true;
}

/* The git folder's own word on its checkout is the workload's, and may be missing. */
static void list_tops(const struct git_touched *touched, const char *folder, struct strings *tops)
{
	char *named = git_top_of(folder);

	if (named)
		strings_take(tops, named);
	for (size_t i = 0; i < touched->checkouts.count; i += 2)
		if (strcmp(touched->checkouts.items[i], folder) == 0 &&
		    !strings_have(tops, touched->checkouts.items[i + 1]))
			strings_add(tops, touched->checkouts.items[i + 1]);
}

static bool hold_staged(const struct git_touched *touched, const char *folder,
			const struct git_baseline *baseline, const struct held_outcome *outcome,
			struct strings *notes)
{
	auto_with(strings_free) struct strings tops = { 0 };
	bool held = true;

	list_tops(touched, folder, &tops);
	for (size_t i = 0; i < tops.count; i++)
		held &= git_hold_staged(folder, tops.items[i], baseline, outcome, notes);
	return held;
}

static void set_aside(const char *folder, const char *shown, const char *name, const char *fault,
		      struct strings *notes)
{
	auto_free char *path = path_join(folder, name);
	auto_free char *aside = mem_printf("%s/forged-%s", folder, name);
	bool gone = rename(path, aside) == 0 || unlink(path) == 0;

	strings_take(notes, mem_printf(HELD_WARNING "%s/%s %s; %s", shown, name, fault,
				       gone ? "it is set aside, and `git reset` makes a new one"
					    : "remove it before you run git there"));
}

/* Where it is now, or NULL. */
static char *locate(const struct git_touched_folder *folder)
{
	auto_free char *link = mem_printf("/proc/self/fd/%d", folder->fd);
	struct stat status;

	if (lstat(folder->path, &status) == 0 && file_is_same(&folder->status, &status))
		return mem_strdup(folder->path);
	return path_read_link(link);
}

void git_touched_list_offers(const struct git_touched *touched, const char *path, const char *file,
			     struct buffer *offers)
{
	for (size_t i = 0; i < touched->count; i++) {
		auto_with(strings_free) struct strings tops = { 0 };
		auto_free char *real = locate(&touched->folders[i]);

		if (!real || !git_may_offer_to(real, path))
			continue;
		list_tops(touched, real, &tops);
		for (size_t top = 0; top < tops.count; top++)
			git_list_offers(real, tops.items[top], path, file, offers);
	}
}

static void check(const struct git_touched *touched, const struct git_touched_folder *folder,
		  const struct held_outcome *outcome, struct strings *notes)
{
	auto_with(strings_free) struct strings indexes = { 0 };
	auto_free char *real = locate(folder);
	auto_free char *path = real ? mem_strdup(real) : mem_printf("/proc/self/fd/%d", folder->fd);

	if (real)
		git_hold_replacements(real, &folder->baseline.replacements, notes);
	git_list_indexes(path, &indexes);
	for (size_t i = 0; i < indexes.count; i++)
		if (git_index_file_is_forged(path, indexes.items[i]))
			set_aside(path, folder->path, basename(indexes.items[i]), GIT_FORGED,
				  notes);
	if (real && !hold_staged(touched, real, &folder->baseline, outcome, notes) &&
	    git_has(path, "index"))
		set_aside(path, folder->path, "index",
			  "may have held files staged, and git failed to take them out", notes);
}

/* The objects come first, since a worktree's trees are read from another folder. */
void git_touched_check(struct git_touched *touched, const struct held_outcome *outcome,
		       struct strings *notes)
{
	touched->closed = true;
	for (size_t i = 0; i < touched->count; i++) {
		auto_free char *real = locate(&touched->folders[i]);

		if (real)
			git_objects_check(&touched->folders[i].objects, real, notes);
	}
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
