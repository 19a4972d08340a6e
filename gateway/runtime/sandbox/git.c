/*
 * What git, run later on the host, would execute or obey (gitrepository-layout(5)): the hooks and
 * the configuration of a repository, of its linked worktrees and of its submodules, and the files
 * that lead from one to another. An earlier workload may have written any of these, so what they
 * say only ever locks more, and never shares a path.
 */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "gateway/runtime/sandbox/guard.h"
#include "gateway/runtime/sandbox/path.h"

#define GIT_FILE_MAX (1 << 20)
#define GIT_FOLDERS_MAX 2048

struct search {
	struct view *view;
	struct strings seen; /* real paths */
	struct strings *absent;
	struct error *err;
};

typedef int visitor(struct search *search, const char *path);

static bool has(const char *folder, const char *name)
{
	auto_free char *path = path_join(folder, name);

	return access(path, F_OK) == 0;
}

/* A regular file's text, or "". */
static char *read_text(const char *folder, const char *name)
{
	auto_free char *path = path_join(folder, name);
	auto_buffer struct buffer text = { 0 };
	auto_close int fd = -1;
	struct error ignored;
	struct stat status;

	if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
		fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || file_read_fd(fd, path, GIT_FILE_MAX, &text, &ignored) < 0)
		return mem_strdup("");
	return mem_strdup(buffer_text(&text));
}

/* Visits the path that follows `key` in the text, which is relative to `folder`. */
static int follow(struct search *search, const char *folder, const char *text, const char *key,
		  visitor *visit)
{
	const char *found = strstr(text, key);
	auto_free char *value = NULL, *path = NULL;

	if (!found)
		return 0;
	found += strlen(key);
	value = mem_strndup(found, strcspn(found, "\r\n"));
	path = path_join(folder, value);
	return value[0] ? visit(search, path) : 0;
}

static int lock(struct search *search, const char *folder, const char *name,
		enum guard_missing missing)
{
	auto_free char *path = path_join(folder, name);

	return guard_lock(search->view, path, missing, search->err);
}

static int lock_existing(struct search *search, const char *path)
{
	return guard_lock(search->view, path, GUARD_IGNORE, search->err);
}

static int visit_each(struct search *search, const char *folder, const char *name, visitor *visit)
{
	auto_free char *parent = path_join(folder, name);
	DIR *items = opendir(parent);
	int result = 0;

	if (!items)
		return 0;
	for (const struct dirent *item; result == 0 && (item = readdir(items));) {
		auto_free char *path = path_join(parent, item->d_name);

		if (strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0)
			result = visit(search, path);
	}
	closedir(items);
	return result;
}

/* 1 the first time for a path that exists, 0 after that, -1 past the limit. */
static int is_new(struct search *search, const char *path)
{
	auto_free char *real = realpath(path, NULL);

	for (size_t i = 0; real && i < search->seen.count; i++)
		if (strcmp(search->seen.items[i], real) == 0)
			return 0;
	if (!real)
		return 0;
	if (search->seen.count == GIT_FOLDERS_MAX)
		return error_set(search->err,
				 "%s: more than %d worktrees and submodules to protect; "
				 "prune some, or share the repository with --ro",
				 path, GIT_FOLDERS_MAX);
	strings_take(&search->seen, take_pointer(&real));
	return 1;
}

/* A hook is often a link to a script in the working tree. */
static int guard_hook(struct search *search, const char *path)
{
	auto_free char *target = path_read_link(path);

	return target ? guard_lock(search->view, path, GUARD_MAKE_FILE, search->err) : 0;
}

static int guard_submodule_tree(struct search *search, const char *folder)
{
	return lock(search, folder, ".git", GUARD_IGNORE);
}

static visitor guard_git_folder;

/* A submodule's name may hold slashes, so its git folder lies at any depth. */
static int guard_module(struct search *search, const char *path)
{
	int fresh;

	if (has(path, "HEAD"))
		return guard_git_folder(search, path);
	fresh = is_new(search, path);
	return fresh <= 0 ? fresh : visit_each(search, path, ".", guard_module);
}

static bool has_worktree_configs(const char *folder, const char *common)
{
	auto_free char *line = mem_strndup(common, strcspn(common, "\r\n"));
	auto_free char *shared = path_join(folder, line);
	auto_free char *config = read_text(shared, "config");

	return strcasestr(config, "worktreeConfig");
}

static int guard_linked_worktree(struct search *search, const char *folder, const char *common)
{
	auto_free char *tree = read_text(folder, "gitdir");

	if (lock(search, folder, "commondir", GUARD_IGNORE) < 0 ||
	    lock(search, folder, "gitdir", GUARD_IGNORE) < 0 ||
	    follow(search, folder, tree, "", lock_existing) < 0)
		return -1;
	return follow(search, folder, common, "", guard_git_folder);
}

/* A new `commondir` would have git read another folder's hooks and configuration. */
static void note_commondir(struct search *search, const char *folder)
{
	auto_free char *real = realpath(folder, NULL);

	if (real && view_can_change(search->view, real) && !has(real, "commondir"))
		strings_take(search->absent, path_join(real, "commondir"));
}

static int guard_repository(struct search *search, const char *folder)
{
	auto_free char *config = read_text(folder, "config");

	note_commondir(search, folder);
	if (lock(search, folder, "config", GUARD_MAKE_FILE) < 0 ||
	    lock(search, folder, "hooks", GUARD_MAKE_FOLDER) < 0 ||
	    visit_each(search, folder, "hooks", guard_hook) < 0 ||
	    follow(search, folder, config, "\tworktree = ", guard_submodule_tree) < 0)
		return -1;
	return visit_each(search, folder, "worktrees", guard_git_folder);
}

static int guard_git_folder(struct search *search, const char *folder)
{
	auto_free char *common = read_text(folder, "commondir");
	int fresh;

	/* Also for a folder that is known: this name for it may lead through other links. */
	if (lock(search, folder, "config.worktree",
		 has_worktree_configs(folder, common) ? GUARD_MAKE_FILE : GUARD_IGNORE) < 0 ||
	    lock(search, folder, common[0] ? "commondir" : "config", GUARD_IGNORE) < 0)
		return -1;
	fresh = is_new(search, folder);
	if (fresh <= 0)
		return fresh;
	if (common[0] && guard_linked_worktree(search, folder, common) < 0)
		return -1;
	if ((!common[0] || has(folder, "objects")) && guard_repository(search, folder) < 0)
		return -1;
	return visit_each(search, folder, "modules", guard_module);
}

/* The share is a working tree, with .git as a folder or as a file, or is a git folder itself. */
static int guard_share(struct search *search, const char *folder)
{
	auto_free char *dot_git = path_join(folder, ".git");
	auto_free char *pointer = NULL;

	if (has(dot_git, "."))
		return guard_git_folder(search, dot_git);
	if (has(folder, "HEAD") && (has(folder, "objects") || has(folder, "commondir")))
		return guard_git_folder(search, folder);
	if (!has(folder, ".git"))
		return 0;
	pointer = read_text(folder, ".git");
	if (lock_existing(search, dot_git) < 0)
		return -1;
	return follow(search, folder, pointer, "gitdir: ", guard_git_folder);
}

int guard_git(struct view *view, struct strings *absent, struct error *err)
{
	struct search search = { .view = view, .absent = absent, .err = err };
	int result = 0;

	for (size_t i = 0, count = view->count; result == 0 && i < count; i++)
		if (view->entries[i].kind == VIEW_WRITABLE)
			result = guard_share(&search, view->entries[i].path);
	strings_free(&search.seen);
	return result;
}

void guard_git_clean(const struct strings *absent, struct error *warning)
{
	for (size_t i = 0; i < absent->count; i++) {
		const char *path = absent->items[i];
		auto_free char *parent = path_parent(path);
		auto_close int folder = path_open(AT_FDCWD, parent);

		if (folder >= 0 && unlinkat(folder, strrchr(path, '/') + 1, 0) == 0) {
			error_format(
				warning,
				"removed %s, which the command made to lead git to other hooks "
				"and settings",
				path);
		} else if (errno != ENOENT) {
			error_format_errno(warning, "do not run git before you have checked %s",
					   path);
			return;
		}
	}
}
