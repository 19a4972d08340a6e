/*
 * The invariant: in every folder that git on the host would take for a repository, all that steers
 * git is either the user's own or inert.
 *
 * A git folder need not be called `.git`. Any folder is one that has HEAD, and either `commondir`
 * or `objects` and `refs` (is_git_directory() in git's setup.c). So the invariant is kept in both
 * orders. Where there is a HEAD, what steers git is held. Where such a file came first, HEAD is.
 *
 * Names are compared without case, as some file systems do.
 */
#include "gateway/runtime/bwrap/git/role.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/imports.h"
#include "gateway/runtime/bwrap/git/index.h"
#include "gateway/runtime/bwrap/git/objects.h"

/* From the top of a git folder. gitrepository-layout(5), and git's sequencer.c and am.c. */
static const struct place {
	const char *name;
	enum git_role role;
	bool holds_programs; /* each entry of this folder */
} places[] = {
	{ "config", GIT_CONFIG, false },
	{ "config.worktree", GIT_CONFIG, false },
	{ "commondir", GIT_COMMONDIR, false },
	{ "hooks", GIT_ON_THE_WAY, true },
	{ "remotes", GIT_ON_THE_WAY, true },
	{ "branches", GIT_ON_THE_WAY, true },
	{ "objects", GIT_ON_THE_WAY, false },
	{ "objects/info", GIT_ON_THE_WAY, false },
	{ "objects/info/alternates", GIT_ALTERNATES, false },
	{ "info", GIT_ON_THE_WAY, false },
	{ "info/grafts", GIT_PROGRAM, false }, /* gives a commit other parents */
	{ "rebase-merge", GIT_ON_THE_WAY, false },
	{ "rebase-merge/git-rebase-todo", GIT_STEPS, false },
	{ "rebase-merge/strategy", GIT_STEPS, false },
	{ "rebase-apply", GIT_ON_THE_WAY, false },
	{ "rebase-apply/apply-opt", GIT_STEPS, false },
	{ "sequencer", GIT_ON_THE_WAY, false },
	{ "sequencer/todo", GIT_STEPS, false },
	{ "sequencer/opts", GIT_STEPS, false },
	{ "sl/config", GIT_PROGRAM, false }, /* Sapling's, in a checkout of git's */
	{ "sl", GIT_ON_THE_WAY, false },
};

static bool is_named(const char *path, const char *name)
{
	return strcasecmp(basename(path), name) == 0;
}

static bool ends_with(const char *path, const char *end)
{
	size_t size = strlen(path), end_size = strlen(end);

	return size >= end_size && strcasecmp(path + size - end_size, end) == 0;
}

/* The folder from which `relative` leads to the path, or NULL. */
static char *start_of(const char *path, struct cursor relative)
{
	size_t size = strlen(path);

	if (size <= relative.size + 1 || path[size - relative.size - 1] != '/' ||
	    strncasecmp(path + size - relative.size, (const char *)relative.data, relative.size) !=
		    0)
		return NULL;
	return mem_strndup(path, size - relative.size - 1);
}

/* What follows the outermost git folder that is known by its name or to the survey, or NULL. */
static const char *inner_part(const struct git *git, const char *path)
{
	const char *named = strcasestr(path, "/.git/");

	if (named)
		return named + strlen("/.git");
	for (size_t i = 0; i < git->folders.count; i++)
		if (path_within(path, git->folders.items[i]))
			return path + strlen(git->folders.items[i]);
	return is_named(path, ".git") ? "" : NULL;
}

bool git_is_guarded(const struct git *git, const char *path)
{
	return inner_part(git, path);
}

static bool is_known(const struct git *git, const char *folder)
{
	return is_named(folder, ".git") || strings_have(&git->folders, folder);
}

bool git_is_reserved(const struct git *git, const char *folder)
{
	auto_free char *parent = path_parent(folder);
	const char *inner = inner_part(git, folder);

	if (is_known(git, folder))
		return true;
	return inner && !strstr(inner, "/refs/") && !ends_with(inner, "/refs") &&
	       (strstr(inner, "/modules/") || is_named(parent, "worktrees"));
}

/* refs/remotes/origin has a HEAD too, and may have a branch called `config`. */
static bool is_among_refs(const char *folder)
{
	return strstr(folder, "/refs/remotes/") || ends_with(folder, "/refs/remotes");
}

/*
 * The type of what is at a path, or 0. The host may still have what the workload has removed: that
 * can be opened with O_PATH but not examined, and counts as a file, as does all below it.
 */
static mode_t type_at(const char *path)
{
	auto_close int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	auto_free char *parent = NULL;
	struct stat status;

	if (fd >= 0)
		return fstat(fd, &status) == 0 ? status.st_mode & S_IFMT : S_IFREG;
	if (errno != ENOENT)
		return errno == ENOTDIR ? 0 : S_IFREG;
	parent = path_parent(path);
	return S_ISREG(type_at(parent)) ? S_IFREG : 0;
}

bool git_may_have(const char *folder, const char *name)
{
	auto_free char *path = path_join(folder, name);

	return type_at(path);
}

static bool needs_only_head(const char *folder)
{
	return !is_among_refs(folder) || git_may_have(folder, "objects");
}

static bool is_git_folder(const struct git *git, const char *folder)
{
	if (git_is_reserved(git, folder))
		return true;
	return git_may_have(folder, "HEAD")
		       ? needs_only_head(folder)
		       : git_may_have(folder, "objects") && git_may_have(folder, "refs");
}

static bool is_sample(const char *path, mode_t type)
{
	return S_ISREG(type) && ends_with(path, ".sample");
}

static void list_programs(const char *folder, struct strings *paths)
{
	auto_with(strings_free) struct strings entries = { 0 };

	if (access(folder, R_OK) < 0)
		strings_add(paths, folder);
	git_list(folder, NULL, &entries);
	for (size_t i = 0; i < entries.count; i++) {
		mode_t type = type_at(entries.items[i]);

		if (type && !is_sample(entries.items[i], type))
			strings_add(paths, entries.items[i]);
	}
}

void git_list_steering(const char *folder, struct strings *paths)
{
	for (const struct place *place = places; place < places + ARRAY_SIZE(places); place++) {
		auto_free char *path = path_join(folder, place->name);
		mode_t type = type_at(path);

		if (type && !S_ISDIR(type))
			strings_add(paths, path);
		else if (type && place->holds_programs)
			list_programs(path, paths);
	}
	git_list_indexes(folder, paths);
}

static bool has_steering(const char *folder)
{
	auto_with(strings_free) struct strings paths = { 0 };

	git_list_steering(folder, &paths);
	return paths.count;
}

bool git_has_program(const struct git *git, const char *folder, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (git_may_have(folder, git->relative_programs.items[i]))
			return true;
	return false;
}

static enum git_role role_by_place(const struct git *git, const char *path, const char *parent,
				   mode_t type)
{
	for (const struct place *place = places; place < places + ARRAY_SIZE(places); place++) {
		struct cursor name = cursor_of_text(place->name);
		auto_free char *folder = start_of(path, name);
		auto_free char *above = place->holds_programs ? start_of(parent, name) : NULL;

		if (above && !is_sample(path, type) && !is_known(git, parent) &&
		    is_git_folder(git, above))
			return GIT_PROGRAM;
		if (folder && is_git_folder(git, folder))
			return S_ISDIR(type) ? GIT_ON_THE_WAY : place->role;
	}
	return GIT_NOTHING;
}

/*
 * Of the last step that would make a repository of a folder. Its worktrees need no HEAD in it, so
 * with them that step is `objects` or `refs`.
 */
static enum git_role role_of_marker(const struct git *git, const char *path, const char *parent)
{
	bool completes;

	if (git_is_reserved(git, parent))
		return GIT_NOTHING;
	if (is_named(path, "HEAD"))
		return needs_only_head(parent) && has_steering(parent) ? GIT_HEAD : GIT_NOTHING;
	if (git_may_have(parent, "HEAD"))
		completes = is_named(path, "objects") && !needs_only_head(parent);
	else
		completes = git_may_have(parent, "worktrees") && !git_has("/", path) &&
			    git_may_have(parent, is_named(path, "refs") ? "objects" : "refs");
	return completes && has_steering(parent) ? GIT_UNTOUCHABLE : GIT_NOTHING;
}

static bool is_worktree_folder(const struct git *git, const char *path)
{
	auto_free char *parent = path_parent(path), *common = path_parent(parent);

	return is_named(parent, "worktrees") && is_git_folder(git, common);
}

/* `git gc` rewrites the reflogs of all worktrees, and `git branch -m` their HEAD. */
static enum git_role role_in_hidden_worktree(const struct git *git, const char *path, mode_t type)
{
	if (S_ISDIR(type) || (S_ISREG(type) && ends_with(path, ".lock")))
		return GIT_NOTHING;
	for (const char *at = path; (at = strstr(at + 1, "/worktrees/"));) {
		const char *inner = strchr(at + strlen("/worktrees/"), '/');
		auto_free char *folder = inner ? mem_strndup(path, (size_t)(inner - path)) : NULL;

		if (!folder || !is_worktree_folder(git, folder) ||
		    !git_worktree_is_hidden(git, folder))
			continue;
		return strcmp(inner, "/HEAD") == 0 ||
				       strncmp(inner, "/logs/", strlen("/logs/")) == 0
			       ? GIT_KEPT
			       : GIT_UNTOUCHABLE;
	}
	return GIT_NOTHING;
}

static enum git_role role_of_program(const struct git *git, const char *path)
{
	enum git_role role = GIT_NOTHING;

	for (size_t i = 0; i < git->programs.count; i++) {
		if (strcmp(path, git->programs.items[i]) == 0)
			return GIT_PROGRAM;
		if (path_within(git->programs.items[i], path))
			role = GIT_ON_THE_WAY;
	}
	for (size_t i = 0; i < git->relative_programs.count; i++) {
		const char *program = git->relative_programs.items[i];

		for (const char *end = program; *end;) {
			auto_free char *top = NULL;

			end = strchrnul(end + 1, '/');
			top = start_of(path, cursor_of(program, (size_t)(end - program)));
			if (!top || !git_may_have(top, ".git"))
				continue;
			if (!*end)
				return GIT_PROGRAM;
			role = GIT_ON_THE_WAY;
		}
	}
	return role;
}

static enum git_role role_of_dot_git(const struct git *git, const char *parent, mode_t type)
{
	if (!S_ISDIR(type))
		return GIT_POINTER;
	/* The user's own `core.hooksPath` would run what was put there first. */
	if (!git_has(parent, ".git") && git_has_program(git, parent, git->global_count))
		return GIT_PROGRAM;
	return GIT_ON_THE_WAY;
}

/* Whether the roles of a folder's entries would change if it moved. */
static bool gives_roles(const struct git *git, const char *path, const char *parent)
{
	if (is_named(path, "refs") || is_among_refs(path) || is_named(path, "worktrees") ||
	    (is_named(parent, "worktrees") && git_may_have(path, "commondir")))
		return true;
	return git_is_guarded(git, path) && !git_object_name(path);
}

enum git_role git_role_of(const struct git *git, const char *path, mode_t type)
{
	auto_free char *parent = path_parent(path);
	enum git_role role = role_in_hidden_worktree(git, path, type);

	if (!role && is_named(path, ".git"))
		role = role_of_dot_git(git, parent, type);
	if (!role && is_named(path, "commondir") && !S_ISDIR(type))
		role = GIT_COMMONDIR;
	if (!role &&
	    (is_named(path, "HEAD") || is_named(path, "objects") || is_named(path, "refs")))
		role = role_of_marker(git, path, parent);
	if (!role && git_is_index(path) && !S_ISDIR(type) && is_git_folder(git, parent))
		role = GIT_INDEX;
	if (!role)
		role = role_by_place(git, path, parent, type);
	if (!role)
		role = role_of_program(git, path);
	if (!role)
		role = git_role_of_import(path, type);
	if (!role && S_ISDIR(type) && gives_roles(git, path, parent))
		role = GIT_ON_THE_WAY;
	/* Git writes through a symbolic link, so that COMMIT_EDITMSG could fill any file. */
	if (!role && S_ISLNK(type) && git_is_guarded(git, path))
		role = GIT_PROGRAM;
	return role;
}

/* A folder is asked about before anything in it changes. False if it is one repository too many. */
static bool learn(struct git *git, const char *path)
{
	auto_free char *parent = path_parent(path);

	if (is_named(parent, "worktrees") && !git_has("/", path) &&
	    git->loose_worktrees.count < GIT_FOLDERS_MAX)
		strings_add(&git->loose_worktrees, path);
	if (!git_has_unknown_repository(git, path))
		return true;
	if (git_survey_is_full(git))
		return false;
	git_find_nested(git, path);
	return true;
}

/* A branch may be the HEAD of any worktree. */
static bool note_refs(struct git *git, const char *folder)
{
	auto_with(strings_free) struct strings worktrees = { 0 };

	if (!is_git_folder(git, folder))
		return true;
	if (!strings_have(&git->moved, folder) && git->moved.count < GIT_FOLDERS_MAX) {
		strings_add(&git->moved, folder);
		git_list(folder, "worktrees", &worktrees);
	}
	for (size_t i = 0; i < worktrees.count; i++)
		if (!git_worktree_is_hidden(git, worktrees.items[i]))
			git_touched_add(&git->touched, worktrees.items[i], NULL);
	return git_touched_add(&git->touched, folder, NULL);
}

/* These are live, for the user's editor, so they are checked afterwards. */
static bool note_file(struct git *git, const char *path)
{
	const char *object = git_object_name(path);
	auto_free char *parent = path_parent(path);
	auto_free char *owner = object ? mem_strndup(path, (size_t)(object - path) - 1) : NULL;

	if (owner && is_git_folder(git, owner))
		return git_touched_add(&git->touched, owner, object);
	/* Any ref may be the target of a symbolic HEAD or replacement. */
	for (const char *at = path; (at = strcasestr(at + 1, "/refs/"));) {
		auto_free char *folder = mem_strndup(path, (size_t)(at - path));

		if (!note_refs(git, folder))
			return false;
	}
	if (is_named(path, "packed-refs"))
		return note_refs(git, parent);
	return (!git_is_index(path) && !is_named(path, "HEAD")) || !is_git_folder(git, parent) ||
	       git_touched_add(&git->touched, parent, NULL);
}

enum held_verdict git_judge(void *context, const char *path, mode_t type)
{
	struct git *git = context;

	if (S_ISDIR(type) ? !learn(git, path) : !note_file(git, path))
		return HELD_REFUSED;
	switch (git_role_of(git, path, type)) {
	case GIT_NOTHING:
		return HELD_FREE;
	case GIT_ON_THE_WAY:
		return HELD_ON_THE_WAY;
	case GIT_INDEX:
		return HELD_CHECKED;
	case GIT_UNTOUCHABLE:
		return HELD_REFUSED;
	default:
		return HELD_PRIVATE;
	}
}

bool git_passes(void *context, const char *path, const char *file)
{
	auto_free char *folder = path_parent(path);

	return !git_index_file_is_forged(folder, file);
}

/* `git clone` gives a local repository's objects a second name. */
bool git_is_borrowed(void *context, const char *path)
{
	return git_object_name(path) || is_named(path, "objects") ||
	       (is_named(path, "lfs") && git_has(path, "objects"));
}
