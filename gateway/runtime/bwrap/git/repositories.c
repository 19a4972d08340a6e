/*
 * An earlier workload may have written what is read here, so it only ever holds or hides more.
 *
 * A repository is surveyed when search.h finds it. One that the host makes later is surveyed before
 * the workload first changes anything in it, but nothing of it is covered.
 */
#include "gateway/runtime/bwrap/git/repositories.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/survey.h"
#include "gateway/runtime/bwrap/held/keeper/graft.h"

#define BARE_LIST "bare-repositories" /* among the stores: paths, each with a NUL */

bool git_in_reach(const struct git *git, const char *path)
{
	for (size_t i = 0; i < git->reach.count; i++)
		if (git->reach.entries[i].kind == VIEW_HIDE &&
		    path_within(path, git->reach.entries[i].path))
			return false;
	return view_can_change(&git->reach, path);
}

bool git_survey_is_full(const struct git *git)
{
	return git->folders.count + git->foreign.count > GIT_FOLDERS_MAX ||
	       git->programs.count + git->relative_programs.count > GIT_FOLDERS_MAX;
}

bool git_is_copy_on_write(const struct view *view, const char *path)
{
	for (size_t i = 0; i < view->count; i++)
		if (view->entries[i].copy_on_write && path_within(path, view->entries[i].path))
			return !view_can_change(view, path);
	return false;
}

bool git_worktree_is_hidden(const struct git *git, const char *folder)
{
	auto_free char *file = path_join(folder, "gitdir");
	auto_free char *dot_git = git_read_pointer(file, "", folder);
	auto_with(path_trail_free) struct path_trail trail = { 0 };

	if (!dot_git || strings_have(&git->loose_worktrees, folder))
		return false;
	path_trace(dot_git, &trail);
	return !git_in_reach(git, trail.end);
}

/* Git prunes a worktree whose `.git` is missing. An empty folder in its place is enough. */
static void stand_in_for_worktree(struct git *git, const char *folder)
{
	auto_free char *dot_git = git_follow(folder, "gitdir", "");

	if (!dot_git && errno == ENOENT)
		strings_add(&git->loose_worktrees, folder);
	if (dot_git && strcmp(basename(dot_git), ".git") == 0 && !path_within(dot_git, "/dev") &&
	    view_shows(git->view, folder) && !view_shows(git->view, dot_git))
		view_add(git->view, VIEW_FOLDER, dot_git);
}

static void survey_folder(struct git *git, const char *folder, const char *top, bool is_first);

/* A submodule's name may hold slashes, so its git folder lies at any depth. */
static void survey_modules(struct git *git, const char *folder, const char *name,
			   unsigned int depth)
{
	auto_with(strings_free) struct strings paths = { 0 };

	git_list(folder, name, &paths);
	for (size_t i = 0; i < paths.count; i++) {
		auto_free char *top = NULL, *config = NULL;

		if (!S_ISDIR(git_type_of(paths.items[i])) || depth == GIT_NESTING_MAX)
			continue;
		/* A workload may have removed HEAD, but not a credential. */
		config = path_join(paths.items[i], "config");
		if (!git_has(paths.items[i], "HEAD") && !S_ISREG(git_type_of(config))) {
			survey_modules(git, paths.items[i], NULL, depth + 1);
			continue;
		}
		top = git_named_worktree(paths.items[i]);
		survey_folder(git, paths.items[i], top ?: paths.items[i], false);
	}
}

static void survey_worktrees(struct git *git, const char *common)
{
	auto_with(strings_free) struct strings paths = { 0 };

	git_list(common, "worktrees", &paths);
	for (size_t i = 0; i < paths.count; i++) {
		auto_free char *dot_git = git_follow(paths.items[i], "gitdir", "");
		auto_free char *top = dot_git ? path_parent(dot_git) : NULL;

		if (!S_ISDIR(git_type_of(paths.items[i])))
			continue;
		if (git->view)
			stand_in_for_worktree(git, paths.items[i]);
		survey_folder(git, paths.items[i], top, false);
	}
}

static void survey_folder(struct git *git, const char *folder, const char *top, bool is_first)
{
	auto_free char *common = git_common_folder(folder), *main_top = path_parent(common);
	auto_free char *shared = path_join(common, "config");
	auto_free char *own = path_join(folder, "config.worktree");
	auto_free char *real_top = top ? realpath(top, NULL) : NULL;
	struct git_visit visit = { .git = git, .top = top };
	bool is_linked = strcmp(common, folder) != 0;

	if (strings_have(&git->folders, folder) || git_survey_is_full(git))
		return;
	/* After the start, the way here may be the workload's. */
	if (!git->held && strcmp(basename(folder), ".git") != 0 && !strstr(folder, "/.git/"))
		return;
	strings_add(&git->folders, folder);
	if (real_top && strcmp(real_top, folder) != 0)
		git_touched_add_checkout(&git->touched, folder, real_top);
	if (is_linked)
		survey_folder(git, common, strcmp(basename(common), ".git") ? common : main_top,
			      is_first);
	if (!is_linked || (top && git_in_reach(git, top)))
		git_survey_settings(&visit, shared);
	git_survey_settings(&visit, own);
	git_cover_folder(&visit, folder, is_first);
	git_hold_link_targets(git, folder);
	survey_worktrees(git, folder);
	survey_modules(git, folder, "modules", 0);
}

void git_find_repositories(struct git *git, const char *top)
{
	auto_free char *folder = git_folder_of(top);

	if (folder)
		survey_folder(git, folder, top, true);
}

/* A held copy is a mount. */
bool git_has_unknown_repository(const struct git *git, const char *top)
{
	auto_free char *dot_git = path_join(top, ".git"), *config = path_join(dot_git, "config");

	return git_type_of(config) && !graft_is_mount((struct node){ AT_FDCWD, config }) &&
	       !strings_have(&git->folders, dot_git);
}

void git_find_nested(struct git *git, const char *top)
{
	auto_free char *folder = git_has_unknown_repository(git, top) ? git_folder_of(top) : NULL;

	if (folder)
		survey_folder(git, folder, top, false);
}

static char *bare_list_path(void)
{
	struct error ignored;
	auto_free char *home = store_home(&ignored);

	return home ? path_join(home, BARE_LIST) : NULL;
}

static void remember_bare(const char *folder)
{
	auto_free char *list = bare_list_path(), *home = list ? path_parent(list) : NULL;
	auto_close int fd = -1;
	struct error ignored;

	if (list && file_make_folders(home, 0700, &ignored) == 0)
		fd = open(list, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (fd >= 0)
		dprintf(fd, "%s%c", folder, '\0');
}

/* It may have come with the checkout, so it does not stay among the user's own. */
void git_find_bare(struct git *git, const char *folder)
{
	auto_free char *config = path_join(folder, "config");
	size_t own = git->folders.count;

	if (!git_type_of(config) || strings_have(&git->folders, folder) ||
	    strings_have(&git->foreign, folder))
		return;
	if (git_folder_has_credentials(folder)) {
		survey_folder(git, folder, folder, false);
		for (size_t i = own; i < git->folders.count; i++)
			strings_add(&git->foreign, git->folders.items[i]);
		if (!strings_have(&git->bare, folder))
			remember_bare(folder);
	} else {
		strings_add(&git->folders, folder);
		git_survey_settings(&(struct git_visit){ .git = git, .top = folder }, config);
		git_hold_link_targets(git, folder);
	}
	for (size_t i = own; i < git->folders.count; i++)
		free(take_pointer(&git->folders.items[i]));
	git->folders.count = own;
}

void git_recall_bare(struct git *git)
{
	auto_free char *list = bare_list_path();
	auto_buffer struct buffer text = { 0 };
	struct cursor rest, folder;

	if (!list || !git_read(list, &text))
		return;
	for (rest = buffer_view(&text); cursor_until(&rest, '\0', &folder);) {
		strings_add(&git->bare, (const char *)folder.data);
		if (view_shows(git->view, (const char *)folder.data))
			git_find_bare(git, (const char *)folder.data);
	}
}
