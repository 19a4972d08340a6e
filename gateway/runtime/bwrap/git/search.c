#include "gateway/runtime/bwrap/git/search.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/host_path.h"

/* In units of one entry read, which is about half a microsecond. */
#define WORK_MAX 6000
#define WORK_OF_LOOKUP 4
#define WORK_OF_OPEN 20
#define WORK_OF_SURVEY 400
/* At the top of a share, these many entries are looked at whatever that takes. */
#define NEIGHBOURS_MAX 1024

struct search {
	struct git *git;
	struct strings queue;
	size_t work;
};

/* Where a file system counts them, a folder with two links has no folder in it. */
static bool may_have_folders(int base, const char *name)
{
	struct stat status;

	return fstatat(base, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode) &&
	       status.st_nlink != 2;
}

static void look_at(struct search *search, int base, const char *folder, const char *name,
		    bool is_top)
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
		if (search->git->held && is_top)
			git_find_repositories(search->git, path);
		else
			git_find_nested(search->git, path);
	}
	if (has_folders)
		strings_take(&search->queue, take_pointer(&path));
}

static void search_folder(struct search *search, const char *folder, size_t least)
{
	DIR *entries = opendir(folder);
	size_t count = 0;

	search->work += WORK_OF_OPEN;
	if (!entries)
		return;
	for (const struct dirent *entry;
	     (count++ < least || search->work < WORK_MAX) && (entry = readdir(entries));
	     search->work++)
		if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
		    strspn(entry->d_name, ".") != strlen(entry->d_name) &&
		    strcmp(entry->d_name, ".git") != 0)
			look_at(search, dirfd(entries), folder, entry->d_name, count <= least);
	closedir(entries);
}

static bool is_share(const struct view_entry *entry)
{
	return entry->kind == VIEW_WRITABLE || entry->kind == VIEW_READABLE;
}

bool git_search_shares(struct git *git)
{
	struct search search = { git };
	bool is_whole;

	for (size_t i = 0; i < git->reach.count; i++)
		if (is_share(&git->reach.entries[i]))
			search_folder(&search, git->reach.entries[i].path, NEIGHBOURS_MAX);
	is_whole = search.work < WORK_MAX;
	/* A wide top leaves some for what lies below. */
	search.work = MIN(search.work, WORK_MAX / 2);
	for (size_t i = 0; i < search.queue.count && search.work < WORK_MAX; i++)
		search_folder(&search, search.queue.items[i], 0);
	strings_free(&search.queue);
	return is_whole && search.work < WORK_MAX;
}

void git_search_listed(void *context, const char *folder)
{
	struct git *git = context;
	struct search search = { git };
	bool is_shared = false;

	for (size_t i = 0; i < git->reach.count; i++)
		is_shared |= is_share(&git->reach.entries[i]) &&
			     path_within(folder, git->reach.entries[i].path);
	/* A listing takes at least two calls. */
	if (!is_shared || git_same_value(folder, git->last_listed))
		return;
	free(git->last_listed);
	git->last_listed = mem_strdup(folder);
	git_find_nested(git, folder);
	search_folder(&search, folder, 0);
	strings_free(&search.queue);
}
