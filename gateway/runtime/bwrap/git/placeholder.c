/*
 * Git gives up at an empty one, and the user's editor is to work meanwhile. The file's content is
 * not known yet, so this is what an honest git is about to write, if that leads to a guarded
 * folder.
 */
#include "gateway/runtime/bwrap/git/placeholder.h"

#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/role.h"

/* `git worktree add` writes `gitdir` first. */
static char *worktree_folder(const struct git *git, const char *dot_git)
{
	for (size_t i = 0; i < git->folders.count; i++) {
		auto_with(strings_free) struct strings folders = { 0 };

		git_list(git->folders.items[i], "worktrees", &folders);
		for (size_t k = 0; k < folders.count; k++) {
			auto_free char *file = path_join(folders.items[k], "gitdir");
			auto_free char *named = git_read_pointer(file, "", folders.items[k]);

			if (git_same_value(named, dot_git))
				return mem_strdup(folders.items[k]);
		}
	}
	return NULL;
}

/* By its name in the .gitmodules of the nearest checkout at or above `above`. */
static char *module_folder(const char *above, const char *top)
{
	auto_free char *folder = git_folder_of(above), *next = path_parent(above);
	auto_free char *list = path_join(above, ".gitmodules");
	auto_git_config struct git_config modules = { 0 };

	if (strcmp(above, "/") == 0)
		return NULL;
	if (!folder)
		return module_folder(next, top);
	git_read_config(list, &modules);
	git_config_each(setting, &modules)
		if (setting->subsection && !strstr(setting->subsection, "..") &&
		    strcmp(setting->name, "path") == 0 &&
		    git_same_value(setting->value, top + strlen(above) + 1))
			return mem_printf("%s/modules/%s", folder, setting->subsection);
	/* `git submodule add` writes that file last. */
	return mem_printf("%s/modules%s", folder, top + strlen(above));
}

static const char *commondir(const struct git *git, const char *folder)
{
	auto_free char *worktrees = path_parent(folder), *common = path_parent(worktrees);

	if (strcmp(basename(worktrees), "worktrees") == 0 && git_is_reserved(git, common))
		return "../..\n";
	return git_is_reserved(git, folder) ? ".\n" : "/dev/null\n";
}

const char *git_placeholder(void *context, const char *path)
{
	struct git *git = context;
	auto_free char *top = path_parent(path), *above = path_parent(top), *folder = NULL;

	if (strcasecmp(basename(path), "commondir") == 0)
		return commondir(git, top);
	if (strcmp(basename(path), ".git") != 0 ||
	    git_has_program(git, top, git->relative_programs.count))
		return NULL;
	folder = worktree_folder(git, path);
	if (!folder)
		folder = module_folder(above, top);
	if (!folder || !git_is_reserved(git, folder))
		return NULL;
	free(git->placeholder);
	return git->placeholder = mem_printf("gitdir: %s\n", folder);
}
