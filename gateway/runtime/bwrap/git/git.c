#include "gateway/runtime/bwrap/git/git.h"

#include <sys/stat.h>

#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/offers.h"
#include "gateway/runtime/bwrap/git/placeholder.h"
#include "gateway/runtime/bwrap/git/preferences.h"
#include "gateway/runtime/bwrap/git/role.h"
#include "gateway/runtime/bwrap/git/settle.h"
#include "gateway/runtime/bwrap/git/staged.h"
#include "gateway/runtime/bwrap/view/protected_paths.h"

#define UNSEARCHED_MAX 64

static bool have_one_owner(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_uid == second.st_uid;
}

/*
 * The repository that `folder` is part of, if it confirms that `top` is checked out from it. The
 * `.git` file alone proves nothing, since a workload may have written it. For the same reason the
 * confirmation must lie in the very folder that is to be shared.
 */
static char *confirming_repository(const char *folder, const char *top)
{
	auto_free char *worktrees = path_parent(folder), *common = path_parent(worktrees);
	auto_free char *named = git_follow(folder, "gitdir", ""), *dot_git = path_join(top, ".git");
	auto_free char *worktree = git_named_worktree(folder);

	if (named)
		return strcmp(named, dot_git) == 0 &&
				       strcmp(basename(worktrees), "worktrees") == 0 &&
				       git_has(common, "HEAD") && git_has(common, "objects")
			       ? take_pointer(&common)
			       : NULL;
	return git_same_place(worktree, top) && git_has(folder, "objects") ? mem_strdup(folder)
									   : NULL;
}

/* A bare repository may have its worktrees inside it. */
static void hide_other_worktrees(struct view *view, const char *repository)
{
	auto_with(strings_free) struct strings folders = { 0 };

	git_list(repository, "worktrees", &folders);
	for (size_t i = 0; i < folders.count; i++) {
		auto_free char *dot_git = git_follow(folders.items[i], "gitdir", "");
		auto_free char *top = dot_git ? path_parent(dot_git) : NULL;

		if (top && path_within(top, repository) && !view_shows(view, top) &&
		    !path_within(view->working_folder, top))
			view_add(view, VIEW_HIDE, top);
	}
}

static void share_linked(struct view *view, const char *top)
{
	auto_free char *folder = git_follow(top, ".git", "gitdir: ");
	auto_free char *repository = folder ? confirming_repository(folder, top) : NULL;
	enum view_kind kind = view_can_change(view, top) ? VIEW_WRITABLE : VIEW_READABLE;
	struct view_entry *share;

	if (!repository || view_shows(view, repository) || !have_one_owner(repository, top))
		return;
	hide_other_worktrees(view, repository);
	share = view_add(view, kind, repository);
	share->owned = true;
	share->copy_on_write = git_is_copy_on_write(view, top);
}

/* The top of the checkout or bare repository that a folder is in, or NULL. */
static char *find_top(const char *folder)
{
	auto_free char *found = git_folder_of(folder), *parent = path_parent(folder);

	if (found)
		return mem_strdup(folder);
	return strcmp(folder, "/") == 0 ? NULL : find_top(parent);
}

void git_share_linked(struct view *view)
{
	auto_free char *top = find_top(view->working_folder);

	if (top && view_shows(view, top))
		share_linked(view, top);
}

static void survey_shares(struct git *git)
{
	for (size_t i = 0; i < git->reach.count; i++) {
		const struct view_entry *share = &git->reach.entries[i];
		auto_free char *top = NULL;

		if (!git_is_share(share))
			continue;
		top = find_top(share->path);
		if (top)
			git_find_repositories(git, top);
	}
}

static void mark_hidden(struct git *git, const char *path)
{
	auto_free char *parent = path_parent(path);
	auto_free char *top = view_can_change(&git->reach, path) ? find_top(parent) : NULL;
	auto_free char *folder = top ? git_folder_of(top) : NULL;

	if (folder && !path_within(path, folder) && git_in_reach(git, folder))
		git_hidden_mark(&git->hidden, folder, top, path);
}

/* A home that is kept in git is no project's top. */
static void advise_top(const struct view *view, struct held *held, const char *home)
{
	auto_free char *top = find_top(view->working_folder), *line = NULL;
	auto_free char *dot_git = top ? path_join(top, ".git") : NULL;

	if (!top || view_shows(view, dot_git) || path_within(home, top))
		return;
	line = mem_printf("git saw no repository, as only this folder of the checkout was shared; "
			  "to use git, add --rw '%s'",
			  top);
	held_add_note(held, line);
}

static void supply_preferences(struct view *view, const char *home)
{
	auto_free char *top = find_top(view->working_folder);
	auto_free char *folder = top ? git_folder_of(top) : NULL;

	if (!folder)
		folder = path_join(view->working_folder, ".git");
	git_supply_preferences(view, home, folder);
}

static bool list_links(void *git, struct strings *paths)
{
	return git_search_links(&((struct git *)git)->reach, paths);
}

static void list_offers(void *git, const char *path, const char *file, struct buffer *offers)
{
	git_touched_list_offers(&((struct git *)git)->touched, path, file, offers);
}

struct git *git_guard(struct view *view, struct held *held, const char *home)
{
	struct git *git = mem_alloc(sizeof(*git));

	for (size_t i = 0; i < view->count; i++)
		if (view->entries[i].kind < VIEW_PIN || view->entries[i].kind == VIEW_HIDE)
			view_add(&git->reach, view->entries[i].kind, view->entries[i].path)
				->copy_on_write = view->entries[i].copy_on_write;
	git->view = view;
	git->held = held;
	git_survey_global(git);
	survey_shares(git);
	git_recall_bare(git);
	for (size_t i = 0; i < git->reach.count; i++)
		if (git->reach.entries[i].kind == VIEW_HIDE)
			mark_hidden(git, git->reach.entries[i].path);
	advise_top(view, held, home);
	supply_preferences(view, home);
	held_set_hooks(held, &(struct held_hooks){ .judge = git_judge,
						   .passes = git_passes,
						   .may_offer = git_may_offer,
						   .list_offers = list_offers,
						   .has_version = git_file_is_version,
						   .is_at_work = git_is_at_work,
						   .list_links = list_links,
						   .is_borrowed = git_is_borrowed,
						   .placeholder = git_placeholder,
						   .is_public = git_is_public,
						   .settle = git_settle,
						   .finish = git_finish,
						   .context = git });
	return git;
}

/* An earlier workload may have closed or buried it, to keep a repository from being found. */
static int hide_unsearched(struct git *git, enum git_find kind, const char *path, size_t *count,
			   struct error *err)
{
	const char *reason = kind == GIT_FIND_CLOSED ? "it is closed to you; `chmod u+rx` opens it"
			     : kind == GIT_FIND_DEEP ? "it lies too deep; move it, or remove it"
						     : "reading it failed";
	auto_free char *note =
		mem_printf("%.200s was hidden, as it cannot be searched for git's credentials: %s",
			   path, reason);

	if (++*count > UNSEARCHED_MAX || path_within(git->view->working_folder, path))
		return error_set(err, "cannot search %.200s for git's credentials: %s", path,
				 reason);
	held_add_note(git->held, note);
	return protect_hide(git->view, path, err);
}

int git_guard_finds(struct git *git, struct git_search *search, struct error *err)
{
	struct cursor rest, find;
	size_t unsearched = 0;

	if (git_search_end(search, err) < 0)
		return -1;
	for (rest = buffer_view(&search->finds); cursor_until(&rest, '\0', &find);) {
		const char *path = (const char *)find.data + 1;
		enum git_find kind = find.data[0];

		if (kind == GIT_FIND_NEIGHBOUR)
			git_find_repositories(git, path);
		else if (kind == GIT_FIND_NESTED)
			git_find_nested(git, path);
		else if (kind == GIT_FIND_HEAD)
			git_find_bare(git, path);
		else if (hide_unsearched(git, kind, path, &unsearched, err) < 0)
			return -1;
	}
	git->view = NULL;
	git->held = NULL;
	if (git_survey_is_full(git))
		return error_set(
			err,
			"git has more than %d repositories, worktrees and submodules here, "
			"or names more programs; prune some, share less, or --hide some",
			GIT_FOLDERS_MAX);
	return 0;
}

void git_free(struct git *git)
{
	if (!git)
		return;
	git_hidden_free(&git->hidden);
	view_free(&git->reach);
	strings_free(&git->folders);
	strings_free(&git->foreign);
	strings_free(&git->configs);
	strings_free(&git->bare);
	strings_free(&git->logs);
	strings_free(&git->loose_worktrees);
	strings_free(&git->programs);
	strings_free(&git->relative_programs);
	strings_free(&git->moved);
	git_touched_free(&git->touched);
	strings_free(&git->notes);
	free(git->placeholder);
	free(git);
}
