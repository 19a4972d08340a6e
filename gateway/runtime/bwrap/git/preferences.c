/*
 * These go into the sandbox, where a program is no danger. What matters here is that a setting
 * tells no secret, and leans on no file or program that the sandbox lacks.
 */
#include "gateway/runtime/bwrap/git/preferences.h"

#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/config/credentials.h"
#include "gateway/runtime/bwrap/git/config/include.h"
#include "gateway/runtime/bwrap/git/config/inert.h"
#include "gateway/shared/dirs.h"

struct preferences {
	const struct view *view;
	struct buffer text;
	char *ignore, *attributes; /* the host's paths */
};

static bool is_web(const char *url)
{
	return strncmp(url, "http", strlen("http")) == 0;
}

static bool is_preference(const struct git_setting *setting)
{
	const char *value = setting->value ? setting->value : "";

	if (git_is_inert(setting, NULL))
		return true;
	if (strcmp(setting->section, "alias") == 0)
		return value[0] != '!';
	/* Not one that turns HTTPS into ssh, for which the sandbox has no key. */
	if (strcmp(setting->section, "url") == 0)
		return setting->subsection && (is_web(setting->subsection) || !is_web(value));
	if (strcmp(setting->key, "core.hookspath") == 0)
		return !strchr("/~", value[0]);
	return strncmp(setting->key, "filter.lfs.", strlen("filter.lfs.")) == 0 ||
	       strcmp(setting->section, "pretty") == 0 ||
	       git_is_among(setting->key, "format.pretty core.commentchar fetch.prunetags");
}

static void add(struct preferences *preferences, const struct git_setting *setting)
{
	if (is_preference(setting))
		git_show_setting(&preferences->text, setting, NULL);
}

static void name_file(char **path, const char *value)
{
	free(*path);
	*path = value ? git_expand(value) : NULL;
}

static void on_global(void *context, const char *path, const struct git_setting *setting)
{
	struct preferences *preferences = context;

	if (strcmp(setting->key, "core.excludesfile") == 0)
		name_file(&preferences->ignore, setting->value);
	else if (strcmp(setting->key, "core.attributesfile") == 0)
		name_file(&preferences->attributes, setting->value);
	else
		add(preferences, setting);
}

/* A repository may take the address from a file in the user's home. */
static void on_local(void *context, const char *path, const struct git_setting *setting)
{
	struct preferences *preferences = context;
	auto_free char *real = NULL;

	if (!git_is_among(setting->section, "user author committer"))
		return;
	real = realpath(path, NULL);
	if (real && !view_shows(preferences->view, real))
		add(preferences, setting);
}

static void add_variable(struct buffer *text, const char *variable, const char *section,
			 const char *name)
{
	const char *value = getenv(variable);

	if (!value || !value[0])
		return;
	buffer_printf(text, "[%s]\n", section);
	git_config_write_value(text, name, value);
}

static void supply(struct view *view, const char *home, const char *name, struct cursor content)
{
	auto_free char *path = path_join(home, name);

	if (content.size && !view_shows(view, path))
		view_add_seed(view, path, content);
}

/* Not through a link that a workload could have aimed at a secret. */
static void supply_copy(struct view *view, const char *home, const char *name, const char *source)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };
	auto_buffer struct buffer text = { 0 };

	if (!source || source[0] != '/')
		return;
	path_trace(source, &trail);
	if (trail.error)
		return;
	for (size_t i = 0; i < trail.steps.count; i++)
		if (view_can_change(view, trail.steps.items[i]) && !view_shows(view, trail.end))
			return;
	if (git_read(trail.end, &text))
		supply(view, home, name, buffer_view(&text));
}

void git_supply_preferences(struct view *view, const char *home, const char *folder)
{
	struct preferences found = {
		.view = view,
		.ignore = git_user_file("ignore"),
		.attributes = git_user_file("attributes"),
	};
	struct git_reader reader = { .folder = folder, .on_setting = on_global, .context = &found };
	auto_free char *common = git_common_folder(folder), *local = path_join(common, "config");
	auto_with(strings_free) struct strings files = { 0 };

	/* A read-only repository of root's seems to be nobody's, and git would refuse it. */
	if (dirs_is_root())
		buffer_add_text(&found.text, "[safe]\n\tdirectory = *\n");
	add_variable(&found.text, "EMAIL", "user", "email");
	git_global_files(&files);
	for (size_t i = 0; i < files.count; i++)
		git_read_with_includes(&reader, files.items[i]);
	reader.on_setting = on_local;
	git_read_with_includes(&reader, local);
	add_variable(&found.text, "GIT_AUTHOR_NAME", "author", "name");
	add_variable(&found.text, "GIT_AUTHOR_EMAIL", "author", "email");
	add_variable(&found.text, "GIT_COMMITTER_NAME", "committer", "name");
	add_variable(&found.text, "GIT_COMMITTER_EMAIL", "committer", "email");
	supply(view, home, ".gitconfig", buffer_view(&found.text));
	supply_copy(view, home, ".config/git/ignore", found.ignore);
	supply_copy(view, home, ".config/git/attributes", found.attributes);
	buffer_free(&found.text);
	free(found.ignore);
	free(found.attributes);
}
