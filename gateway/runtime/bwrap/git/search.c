#include "gateway/runtime/bwrap/git/search.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/plumbing.h"
#include "gateway/runtime/bwrap/git/repositories.h"
#include "gateway/runtime/bwrap/held/store/store.h"

/* In units of one entry read, which is about half a microsecond. */
#define WORK_AT_ONCE 6000
#define WORK_IN_ALL 5000000
#define WORK_OF_LOOKUP 4
#define WORK_OF_OPEN 20
#define WORK_OF_SURVEY 400
/* At the top of a share, these many entries are looked at whatever that takes. */
#define NEIGHBOURS_MAX 1024
/* Among the stores: the late tops, each with a NUL. */
#define LIST "repositories"

/* Where a file system counts them, a folder with two links has no folder in it. */
static bool may_have_folders(int base, const char *name)
{
	struct stat status;

	return fstatat(base, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode) &&
	       status.st_nlink != 2;
}

static void look_at(struct git *git, struct git_search *search, int base, const char *folder,
		    const char *name, bool is_top)
{
	bool has_folders = may_have_folders(base, name);
	auto_free char *path = NULL;

	search->work += WORK_OF_LOOKUP;
	if (!has_folders && !is_top)
		return;
	path = path_join(folder, name);
	search->work += WORK_OF_LOOKUP;
	if (git_has(path, ".git")) {
		search->work += WORK_OF_SURVEY;
		if (is_top)
			git_find_repositories(git, path);
		else
			git_find_nested(git, path);
	}
	if (has_folders)
		strings_take(&search->queue, take_pointer(&path));
}

/* Stops when the work has come to `most`, but not before `least` entries. */
static void search_folder(struct git *git, struct git_search *search, const char *folder,
			  size_t least, size_t most)
{
	DIR *entries = opendir(folder);
	size_t count = 0;

	search->work += WORK_OF_OPEN;
	if (!entries)
		return;
	for (const struct dirent *entry;
	     (count++ < least || search->work < most) && (entry = readdir(entries)); search->work++)
		if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
		    !path_is_dots(entry->d_name) && strcmp(entry->d_name, ".git") != 0)
			look_at(git, search, dirfd(entries), folder, entry->d_name, count <= least);
	closedir(entries);
}

static bool is_shared(const struct git *git, const char *path)
{
	for (size_t i = 0; i < git->reach.count; i++)
		if (git_is_share(&git->reach.entries[i]) &&
		    path_within(path, git->reach.entries[i].path))
			return true;
	return false;
}

static char *list_path(void)
{
	struct error ignored;
	auto_free char *home = store_home(&ignored);

	return home ? path_join(home, LIST) : NULL;
}

static void recall(struct git *git)
{
	auto_free char *list = list_path();
	auto_buffer struct buffer text = { 0 };
	struct cursor rest, top;

	if (!list || !git_read(list, &text))
		return;
	for (rest = buffer_view(&text); cursor_until(&rest, '\0', &top);)
		if (is_shared(git, (const char *)top.data))
			git_find_nested(git, (const char *)top.data);
}

bool git_search_shares(struct git *git)
{
	auto_with(git_search_free) struct git_search search = { 0 };
	bool is_whole;

	for (size_t i = 0; i < git->reach.count; i++) {
		if (!git_is_share(&git->reach.entries[i]))
			continue;
		strings_add(&git->search.queue, git->reach.entries[i].path);
		search_folder(git, &search, git->reach.entries[i].path, NEIGHBOURS_MAX,
			      WORK_AT_ONCE);
	}
	is_whole = search.work < WORK_AT_ONCE;
	/* A wide top leaves some for what lies below. */
	search.work = MIN(search.work, WORK_AT_ONCE / 2);
	while (search.next < search.queue.count && search.work < WORK_AT_ONCE)
		search_folder(git, &search, search.queue.items[search.next++], 0, WORK_AT_ONCE);
	if (is_whole && search.work < WORK_AT_ONCE)
		return true;
	recall(git);
	return false;
}

/* It leaves half of the survey's room for the repositories that the workload works in. */
bool git_search_on(void *context)
{
	struct git *git = context;
	struct git_search *search = &git->search;

	if (search->next == search->queue.count || search->work >= WORK_IN_ALL ||
	    git->folders.count >= GIT_FOLDERS_MAX / 2)
		return false;
	search_folder(git, search, search->queue.items[search->next++], 0, WORK_IN_ALL);
	return true;
}

void git_search_listed(void *context, const char *folder)
{
	auto_with(git_search_free) struct git_search search = { 0 };
	struct git *git = context;

	/* A listing takes at least two calls. */
	if (!is_shared(git, folder) || git_same_value(folder, git->search.last_listed))
		return;
	free(git->search.last_listed);
	git->search.last_listed = mem_strdup(folder);
	git_find_nested(git, folder);
	search_folder(git, &search, folder, 0, WORK_AT_ONCE);
}

void git_search_finish(const struct git_search *search, struct strings *notes)
{
	auto_free char *list = search->late.count ? list_path() : NULL;
	auto_close int fd = list ? open(list, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
	auto_buffer struct buffer tops = { 0 };

	if (!search->late.count)
		return;
	for (size_t i = 0; i < search->late.count; i++)
		git_add_path(&tops, search->late.items[i]);
	strings_take(
		notes,
		mem_printf("git's credentials in %s%s were found only after the start, and were "
			   "readable by their path until then%s",
			   search->late.items[0], search->late.count > 1 ? " and elsewhere" : "",
			   file_write_all(fd, buffer_view(&tops)) < 0
				   ? ""
				   : "; later tasks cover them from the start"));
}

void git_search_free(struct git_search *search)
{
	strings_free(&search->queue);
	strings_free(&search->late);
	free(search->last_listed);
}
