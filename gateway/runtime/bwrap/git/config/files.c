#include "gateway/runtime/bwrap/git/config/files.h"

#include <fcntl.h>
#include <pwd.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/held/store/tree.h"

#define FILE_MAX (16 << 20)

mode_t git_type_of(const char *path)
{
	return tree_mode((struct node){ AT_FDCWD, path }) & S_IFMT;
}

bool git_has(const char *folder, const char *name)
{
	auto_free char *path = path_join(folder, name);

	return git_type_of(path);
}

void git_list(const char *folder, const char *name, struct strings *paths)
{
	auto_free char *parent = name ? path_join(folder, name) : mem_strdup(folder);
	auto_with(strings_free) struct strings names = { 0 };

	file_list(AT_FDCWD, parent, &names);
	for (size_t i = 0; i < names.count; i++)
		strings_take(paths, path_join(parent, names.items[i]));
}

bool git_read_up_to(const char *path, size_t most, struct buffer *text)
{
	auto_close int fd = -1;
	struct error ignored;
	struct stat status;

	if (stat(path, &status) < 0)
		return false;
	errno = S_ISREG(status.st_mode) ? EFBIG : EINVAL;
	if (S_ISREG(status.st_mode) && (size_t)status.st_size <= most)
		fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd >= 0 && file_read_fd(fd, path, most, text, &ignored) == 0;
}

bool git_read(const char *path, struct buffer *text)
{
	return git_read_up_to(path, FILE_MAX, text);
}

bool git_read_config(const char *path, struct git_config *config)
{
	auto_buffer struct buffer text = { 0 };
	struct error ignored;

	*config = (struct git_config){ 0 };
	if (git_read(path, &text) && git_config_parse(config, buffer_view(&text), &ignored) == 0)
		return true;
	git_config_free(config);
	return false;
}

char *git_read_value(const char *folder, const char *name, const char *key)
{
	auto_free char *path = path_join(folder, name);
	auto_git_config struct git_config config;
	const char *value = git_read_config(path, &config) ? git_config_value(&config, key) : NULL;

	return value ? mem_strdup(value) : NULL;
}

/* Git drops the line ends after the path, and takes any within it for part of a name. */
char *git_read_pointer(const char *file, const char *prefix, const char *folder)
{
	auto_buffer struct buffer text = { 0 };
	auto_free char *path = NULL;
	struct cursor rest;

	if (!git_read(file, &text))
		return NULL;
	rest = buffer_view(&text);
	while (rest.size && (rest.data[rest.size - 1] == '\n' || rest.data[rest.size - 1] == '\r'))
		rest.size--;
	if (!cursor_accept(&rest, prefix) || !rest.size || memchr(rest.data, '\0', rest.size))
		return NULL;
	path = mem_strndup(rest.data, rest.size);
	return path_join(folder, path);
}

char *git_follow(const char *folder, const char *name, const char *prefix)
{
	auto_free char *file = path_join(folder, name);
	auto_free char *path = git_read_pointer(file, prefix, folder);

	return path ? realpath(path, NULL) : NULL;
}

char *git_folder_of(const char *top)
{
	auto_free char *dot_git = path_join(top, ".git");
	struct stat status;

	if (stat(dot_git, &status) == 0)
		return S_ISDIR(status.st_mode) ? realpath(dot_git, NULL)
					       : git_follow(top, ".git", "gitdir: ");
	if (git_has(top, "HEAD") && (git_has(top, "objects") || git_has(top, "commondir")))
		return realpath(top, NULL);
	return NULL;
}

char *git_named_worktree(const char *folder)
{
	auto_free char *given = git_read_value(folder, "config", "core.worktree");

	return given ? path_join(folder, given) : NULL;
}

char *git_top_of(const char *folder)
{
	auto_free char *dot_git = git_follow(folder, "gitdir", ""),
		       *top = git_named_worktree(folder);

	if (dot_git && git_has(folder, "commondir"))
		return path_parent(dot_git);
	if (top)
		return realpath(top, NULL);
	return strcasecmp(basename(folder), ".git") == 0 ? path_parent(folder) : NULL;
}

char *git_common_folder(const char *folder)
{
	char *common = git_follow(folder, "commondir", "");

	return common ? common : mem_strdup(folder);
}

bool git_same_place(const char *a, const char *b)
{
	auto_free char *real_a = a ? realpath(a, NULL) : NULL;
	auto_free char *real_b = b ? realpath(b, NULL) : NULL;

	return real_a && real_b && strcmp(real_a, real_b) == 0;
}

char *git_expand(const char *path)
{
	size_t size = strcspn(path, "/");
	auto_free char *user = NULL;
	const struct passwd *entry;
	const char *home;

	if (path[0] != '~')
		return mem_strdup(path);
	user = mem_strndup(path + 1, size - 1);
	entry = user[0] ? getpwnam(user) : NULL;
	home = entry ? entry->pw_dir : getenv("HOME");
	return home && (entry || !user[0]) ? mem_printf("%s%s", home, path + size) : NULL;
}
