/* git-config(1), "Includes" and "Conditional includes". */
#include "gateway/runtime/bwrap/git/config/include.h"

#include <fnmatch.h>

#include "base/host_path.h"
#include "gateway/shared/dirs.h"

#define DEPTH_MAX 10
#define FILES_MAX 256

static void split(const char *path, struct strings *parts)
{
	for (const char *end; (end = strchr(path, '/')); path = end + 1)
		strings_take(parts, mem_strndup(path, (size_t)(end - path)));
	strings_add(parts, path);
}

/* Part by part. `**` stands for any number of them, so only the latest need ever be tried anew. */
static bool matches(const char *pattern, const char *text, int flags)
{
	auto_with(strings_free) struct strings globs = { 0 }, parts = { 0 };
	size_t glob = 0, part = 0, retry_glob = 0, retry_part = 0;

	split(pattern, &globs);
	split(text, &parts);
	while (part < parts.count) {
		if (glob < globs.count && strcmp(globs.items[glob], "**") == 0) {
			retry_glob = ++glob;
			retry_part = part;
		} else if (glob < globs.count &&
			   fnmatch(globs.items[glob], parts.items[part], flags) == 0) {
			glob++;
			part++;
		} else if (retry_glob) {
			glob = retry_glob;
			part = ++retry_part;
		} else {
			return false;
		}
	}
	return glob == globs.count;
}

static bool matches_below(const char *pattern, const char *text, int flags)
{
	bool is_folder = pattern[0] && pattern[strlen(pattern) - 1] == '/';
	auto_free char *whole = mem_printf("%s%s", pattern, is_folder ? "**" : "");

	return matches(whole, text, flags);
}

/* A pattern may name the folder through a symbolic link, as ~/work for /mnt/work. */
static char *resolve_start(const char *pattern)
{
	auto_free char *literal = mem_strndup(pattern, strcspn(pattern, "*?["));
	auto_free char *start = path_parent(literal);
	auto_free char *real = realpath(start, NULL);

	return real && start[1] ? mem_printf("%s%s", real, pattern + strlen(start))
				: mem_strdup(pattern);
}

static bool is_in_folder(const char *folder, const char *file, const char *given, int flags)
{
	auto_free char *expanded = git_expand(given), *real = realpath(file, NULL);
	auto_free char *beside = path_parent(real ? real : file);
	auto_free char *pattern = NULL, *resolved = NULL;

	if (!expanded)
		return false;
	pattern = strncmp(expanded, "./", 2) == 0 ? path_join(beside, expanded + 2)
						  : path_join("**", expanded);
	resolved = resolve_start(pattern);
	return matches_below(pattern, folder, flags) || matches_below(resolved, folder, flags);
}

static bool is_on_branch(const char *folder, const char *pattern)
{
	auto_free char *head = path_join(folder, "HEAD");
	auto_free char *branch = git_read_pointer(head, "ref: refs/heads/", "/");

	return branch && matches_below(pattern, branch + 1, 0);
}

static bool has_remote(const char *folder, const char *pattern)
{
	auto_free char *common = git_common_folder(folder), *path = path_join(common, "config");
	auto_git_config struct git_config config;

	git_read_config(path, &config);
	git_config_each(setting, &config)
		if (strcmp(setting->section, "remote") == 0 && strcmp(setting->name, "url") == 0 &&
		    setting->value && matches(pattern, setting->value, 0))
			return true;
	return false;
}

static bool is_met(const char *folder, const char *file, const char *condition)
{
	struct cursor rest = cursor_of_text(condition);

	if (cursor_accept(&rest, "gitdir:"))
		return is_in_folder(folder, file, (const char *)rest.data, 0);
	if (cursor_accept(&rest, "gitdir/i:"))
		return is_in_folder(folder, file, (const char *)rest.data, FNM_CASEFOLD);
	if (cursor_accept(&rest, "onbranch:"))
		return is_on_branch(folder, (const char *)rest.data);
	return cursor_accept(&rest, "hasconfig:remote.*.url:") &&
	       has_remote(folder, (const char *)rest.data);
}

static bool includes(const struct git_reader *reader, const char *file,
		     const struct git_setting *setting)
{
	if (!setting->value || !setting->value[0] || strcmp(setting->name, "path") != 0)
		return false;
	if (!setting->subsection)
		return strcmp(setting->section, "include") == 0;
	return strcmp(setting->section, "includeif") == 0 &&
	       (!reader->folder || is_met(reader->folder, file, setting->subsection));
}

static void read_file(struct git_reader *reader, const char *path, unsigned int depth)
{
	auto_git_config struct git_config config = { 0 };
	auto_free char *beside = path_parent(path);

	if (depth > DEPTH_MAX || reader->files++ >= FILES_MAX)
		return;
	git_read_config(path, &config);
	if (reader->on_file)
		reader->on_file(reader->context, path, &config);
	git_config_each(setting, &config) {
		auto_free char *given =
			includes(reader, path, setting) ? git_expand(setting->value) : NULL;
		auto_free char *included = given ? path_join(beside, given) : NULL;

		reader->on_setting(reader->context, path, setting);
		if (included)
			read_file(reader, included, depth + 1);
	}
}

void git_read_with_includes(struct git_reader *reader, const char *path)
{
	read_file(reader, path, 0);
}

char *git_user_file(const char *name)
{
	auto_free char *config = dirs_config_folder();

	return config ? mem_printf("%s/git/%s", config, name) : NULL;
}

void git_global_files(struct strings *paths)
{
	const char *chosen = getenv("GIT_CONFIG_GLOBAL"), *home = getenv("HOME");
	char *first = chosen ? realpath(chosen, NULL) : git_user_file("config");

	if (first)
		strings_take(paths, first);
	if (!chosen && home && home[0] == '/')
		strings_take(paths, path_join(home, ".gitconfig"));
}
