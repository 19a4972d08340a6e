/* Covers the credentials in a git folder: in its settings, its reflogs and its list of remotes. */
#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/config/credentials.h"
#include "gateway/runtime/bwrap/git/config/include.h"
#include "gateway/runtime/bwrap/git/config/inert.h"
#include "gateway/runtime/bwrap/git/survey.h"

static bool can_cover(const struct git *git, const char *real)
{
	return git->held && view_shows(git->view, real);
}

/* Shows other content in place of a file. Returns whether the sandbox would have seen it. */
static bool cover(struct git *git, const char *real, struct cursor content, bool is_secret)
{
	if (!can_cover(git, real))
		return false;
	if (!is_secret && path_within(real, "/etc") && !view_can_change(git->view, real))
		view_add_file(git->view, real, content);
	else
		held_add_file(git->held, real, content);
	return true;
}

void git_cover_config(struct git *git, const char *real, const struct git_config *config,
		      const char *more)
{
	auto_buffer struct buffer shown = { 0 };

	git_show_config(&shown, config);
	buffer_add_text(&shown, more);
	if (!strings_have(&git->configs, real) &&
	    cover(git, real, buffer_view(&shown), git_has_credentials(config)))
		strings_add(&git->configs, real);
}

static bool is_shared_by_name(const struct git *git, const char *real)
{
	for (size_t i = 0; i < git->reach.count; i++)
		if (view_is_hosts(git->reach.entries[i].kind) &&
		    strcmp(git->reach.entries[i].path, real) == 0)
			return true;
	return false;
}

void git_cover_file(struct git *git, const char *path)
{
	auto_free char *real = path ? realpath(path, NULL) : NULL;

	if (real && S_ISREG(git_type_of(real)) && !is_shared_by_name(git, real))
		cover(git, real, cursor_of_text(""), true);
}

bool git_has_setting(const struct git_config *config, bool (*test)(const struct git_setting *))
{
	git_config_each(setting, config)
		if (test(setting))
			return true;
	return false;
}

/* `git pull URL` writes the URL to the reflogs as it was typed. */
static bool cover_log(struct git *git, const char *path)
{
	auto_buffer struct buffer text = { 0 }, shown = { 0 };
	auto_free char *real = NULL;

	if (!git_read(path, &text) || !git_has_url_credentials(buffer_view(&text)))
		return false;
	git_add_without_credentials(&shown, buffer_view(&text));
	real = realpath(path, NULL);
	if (real && git->logs.count < GIT_FOLDERS_MAX &&
	    cover(git, real, buffer_view(&shown), true))
		strings_add(&git->logs, real);
	return true;
}

static void cover_logs(struct git *git, const char *folder, const char *name, unsigned int depth)
{
	auto_with(strings_free) struct strings paths = { 0 };

	git_list(folder, name, &paths);
	for (size_t i = 0; i < paths.count; i++)
		if (!cover_log(git, paths.items[i]) && depth < GIT_NESTING_MAX &&
		    S_ISDIR(git_type_of(paths.items[i])))
			cover_logs(git, paths.items[i], NULL, depth + 1);
}

/* `config.bak` and its like count too. */
static bool is_config_name(const char *name)
{
	return strncmp(name, "config", strlen("config")) == 0 && !strstr(name, ".lock");
}

static void cover_configs(const struct git_visit *visit, const char *folder, bool always)
{
	auto_with(strings_free) struct strings paths = { 0 };

	git_list(folder, NULL, &paths);
	for (size_t i = 0; i < paths.count; i++) {
		const char *name = basename(paths.items[i]);
		bool is_main = strcmp(name, "config") == 0;
		auto_git_config struct git_config config = { 0 };
		auto_free char *real = NULL;
		bool is_sound;

		if (!is_config_name(name) || S_ISDIR(git_type_of(paths.items[i])) ||
		    !(real = realpath(paths.items[i], NULL)))
			continue;
		is_sound = git_read_config(real, &config);
		if (!is_sound || (is_main && (always || visit->signs)) ||
		    git_has_credentials(&config) || git_has_setting(&config, git_is_withheld))
			git_cover_config(
				visit->git, real, &config,
				is_main && visit->signs
					? "[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n"
					: "");
	}
}

void git_cover_folder(const struct git_visit *visit, const char *folder, bool is_first)
{
	auto_free char *log = path_join(folder, "logs/HEAD"),
		       *fetched = path_join(folder, "FETCH_HEAD");
	auto_free char *common = git_common_folder(folder);
	struct git *git = visit->git;

	if (!can_cover(git, folder))
		return;
	/* Covered though it has no credential, since the user may add one meanwhile. */
	cover_configs(visit, folder, is_first && !git_is_copy_on_write(git->view, folder));
	cover_log(git, fetched);
	cover_logs(git, folder, "remotes", 0);
	cover_logs(git, folder, "branches", 0);
	if (cover_log(git, log))
		cover_logs(git, common, "logs/refs", 0);
}

static void probe_file(void *found, const char *path, const struct git_config *config)
{
	*(bool *)found |= git_has_credentials(config);
}

static void probe_setting(void *found, const char *path, const struct git_setting *setting)
{
	auto_free char *named = git_credential_file(setting);

	*(bool *)found |= named != NULL;
}

/* In its settings, in what they include or name, in a copy of them, or in its reflog. */
bool git_folder_has_credentials(const char *folder)
{
	auto_with(strings_free) struct strings paths = { 0 };
	auto_free char *log = path_join(folder, "logs/HEAD");
	auto_buffer struct buffer text = { 0 };
	bool found = git_read(log, &text) && git_has_url_credentials(buffer_view(&text));
	struct git_reader reader = { .on_file = probe_file,
				     .on_setting = probe_setting,
				     .context = &found };

	git_list(folder, NULL, &paths);
	for (size_t i = 0; i < paths.count && !found; i++) {
		reader.files = 0;
		if (is_config_name(basename(paths.items[i])))
			git_read_with_includes(&reader, paths.items[i]);
	}
	return found;
}

bool git_is_public(void *context, const char *path)
{
	const struct git *git = context;
	auto_git_config struct git_config config = { 0 };

	return strings_have(&git->configs, path) && git_read_config(path, &config) &&
	       !git_has_credentials(&config);
}
