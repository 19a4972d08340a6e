/*
 * An earlier workload may have written what is read here, so it only ever holds or hides more.
 *
 * A repository is surveyed when search.h finds it. One that the host makes later is surveyed before
 * the workload first changes anything in it, but nothing of it is covered.
 */
#include "gateway/runtime/bwrap/git/repositories.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/config/credentials.h"
#include "gateway/runtime/bwrap/git/config/include.h"
#include "gateway/runtime/bwrap/git/config/inert.h"
#include "gateway/runtime/bwrap/held/keeper/graft.h"

#define SYSTEM_CONFIG "/etc/gitconfig"
#define BARE_LIST "bare-repositories" /* among the stores: paths, each with a NUL */
#define NESTING_MAX 32 /* of the folders in modules/ and logs/ */

struct visit {
	struct git *git;
	const char *top; /* what a relative path in a setting starts from, or NULL */
	bool signs; /* by a file that the sandbox sees as it is */
};

static void add_once(struct strings *list, const char *path)
{
	if (!strings_have(list, path))
		strings_add(list, path);
}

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

static void hold(struct git *git, const char *path)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };

	if (git->held) {
		held_add_path(git->held, path);
		return;
	}
	path_trace(path, &trail);
	if (git_in_reach(git, trail.end))
		add_once(&git->programs, trail.end);
}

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

static void cover_config(struct git *git, const char *real, const struct git_config *config,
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

static void hide_file(struct git *git, const char *path)
{
	auto_free char *real = path ? realpath(path, NULL) : NULL;

	if (real && S_ISREG(git_type_of(real)) && !is_shared_by_name(git, real))
		cover(git, real, cursor_of_text(""), true);
}

/* The absolute form of a path in a setting, or NULL. */
static char *locate(const struct visit *visit, const char *given)
{
	auto_free char *path = given && given[0] ? git_expand(given) : NULL;

	if (!path || (path[0] != '/' && !visit->top))
		return NULL;
	return path_join(visit->top ? visit->top : "/", path);
}

static void hold_program(const struct visit *visit, const char *given)
{
	auto_free char *path = locate(visit, given), *plain = NULL;
	struct cursor rest = cursor_of_text(given);

	while (cursor_accept(&rest, "./"))
		continue;
	while (rest.size && rest.data[rest.size - 1] == '/')
		rest.size--;
	if (!rest.size || cursor_is(rest, ".") || git_survey_is_full(visit->git))
		return;
	plain = mem_strndup(rest.data, rest.size);
	if (!strchr("/~", given[0]) && strncmp(plain, ".git/", strlen(".git/")) != 0)
		add_once(&visit->git->relative_programs, plain);
	if (path)
		hold(visit->git, path);
}

/* gitrepository-layout(5) and githooks(5) name these. */
static const char hook_names[] =
	"applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit "
	"prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push "
	"pre-receive update proc-receive post-receive post-update reference-transaction "
	"push-to-checkout pre-auto-gc post-rewrite sendemail-validate post-index-change";

static void hold_hooks(const struct visit *visit, const char *given)
{
	auto_free char *path = locate(visit, given);
	struct cursor names = cursor_of_text(hook_names), name;

	/* The checkout itself cannot be held, but each hook in it can. */
	if (strspn(given, "./") == strlen(given) || git_same_place(path, visit->top)) {
		while (cursor_split(&names, ' ', &name)) {
			auto_free char *hook =
				mem_printf("%s/%.*s", given, (int)name.size, name.data);

			hold_program(visit, hook);
		}
	} else if (strcmp(basename(given), "_") == 0 && given[1]) {
		/* Husky's hooks run their namesakes in the folder above, with this on the PATH. */
		auto_free char *above = path_parent(given);

		hold_program(visit, above);
		hold_program(visit, "node_modules/.bin/sh");
		hold_program(visit, "node_modules/.bin/git");
	} else {
		hold_program(visit, given);
	}
}

static bool names_command(const struct git_setting *setting)
{
	return git_is_among(setting->name,
			    "fsmonitor command cmd clean smudge process textconv driver external "
			    "pager editor sshcommand askpass program helper difffilter gitproxy "
			    "alternaterefscommand defaultkeycommand recentobjectshook") ||
	       strcmp(setting->section, "pager") == 0;
}

static bool is_word_part(uint8_t c)
{
	return !isspace(c) && !strchr("!\"';|&()<>=", c);
}

/* A command's words that are files, as in `./tools/filter` and `python3 filter.py`. */
static void hold_command(const struct visit *visit, const char *command)
{
	struct cursor rest = cursor_of_text(command);

	do {
		struct cursor span = cursor_span(&rest, is_word_part);
		auto_free char *word = mem_strndup(span.data, span.size),
			       *path = locate(visit, word);
		struct stat status;

		if (path && stat(path, &status) == 0 ? S_ISREG(status.st_mode)
						     : strncmp(word, "./", 2) == 0)
			hold_program(visit, word);
	} while (cursor_skip(&rest, 1));
}

static void on_setting(void *context, const char *path, const struct git_setting *setting)
{
	const struct visit *visit = context;
	auto_free char *named = git_credential_file(setting), *file = locate(visit, named);

	hide_file(visit->git, file);
	if (!setting->value || !setting->value[0])
		return;
	if (strcmp(setting->key, "core.hookspath") == 0)
		hold_hooks(visit, setting->value);
	else if (strcmp(setting->key, "init.templatedir") == 0)
		hold_program(visit, setting->value);
	else if (names_command(setting) && !named)
		hold_command(visit, setting->value);
}

static bool has_setting(const struct git_config *config, bool (*test)(const struct git_setting *))
{
	git_config_each(setting, config)
		if (test(setting))
			return true;
	return false;
}

/* A tracked file that looked changed would be committed so. Only a credential is worth that. */
static void on_file(void *context, const char *path, const struct git_config *config)
{
	struct visit *visit = context;
	struct git *git = visit->git;
	auto_free char *real = realpath(path, NULL), *beside = path_parent(path);

	if (strings_have(&git->folders, beside) &&
	    git_is_among(basename(path), "config config.worktree"))
		return;
	hold(git, path);
	if (!real)
		return;
	if (git_has_credentials(config) ||
	    (!git_in_reach(git, real) && has_setting(config, git_is_withheld)))
		cover_config(git, real, config, "");
	else
		visit->signs |= has_setting(config, git_asks_to_sign);
}

static void read_settings(struct visit *visit, const char *path)
{
	struct git_reader reader = { .on_file = on_file,
				     .on_setting = on_setting,
				     .context = visit };

	git_read_with_includes(&reader, path);
}

void git_survey_global(struct git *git)
{
	auto_with(strings_free) struct strings files = { 0 };
	auto_free char *store = git_expand("~/.git-credentials");
	auto_free char *other_store = git_user_file("credentials");
	const char *system = getenv("GIT_CONFIG_SYSTEM");
	struct visit visit = { .git = git };

	strings_add(&files, SYSTEM_CONFIG);
	if (system && system[0] == '/')
		strings_add(&files, system);
	git_global_files(&files);
	for (size_t i = 0; i < files.count; i++)
		read_settings(&visit, files.items[i]);
	git->global_count = git->relative_programs.count;
	visit.top = git->view->working_folder;
	for (size_t i = 0; i < files.count; i++)
		read_settings(&visit, files.items[i]);
	hide_file(git, store);
	hide_file(git, other_store);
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
		if (!cover_log(git, paths.items[i]) && depth < NESTING_MAX &&
		    S_ISDIR(git_type_of(paths.items[i])))
			cover_logs(git, paths.items[i], NULL, depth + 1);
}

/* `config.bak` and its like count too. */
static bool is_config_name(const char *name)
{
	return strncmp(name, "config", strlen("config")) == 0 && !strstr(name, ".lock");
}

static void cover_configs(const struct visit *visit, const char *folder, bool always)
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
		    git_has_credentials(&config) || has_setting(&config, git_is_withheld))
			cover_config(
				visit->git, real, &config,
				is_main && visit->signs
					? "[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n"
					: "");
	}
}

static void cover_credentials(const struct visit *visit, const char *folder, bool is_first)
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

/* role.c knows these by name, but not where they lead. A hook is often a link to a script. */
static void hold_link_targets(struct git *git, const char *folder)
{
	auto_with(strings_free) struct strings paths = { 0 };

	git_list(folder, "hooks", &paths);
	strings_take(&paths, path_join(folder, "hooks"));
	strings_take(&paths, path_join(folder, "config"));
	strings_take(&paths, path_join(folder, "config.worktree"));
	for (size_t i = 0; i < paths.count; i++)
		if (path_is_link(paths.items[i]))
			hold(git, paths.items[i]);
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

		if (!S_ISDIR(git_type_of(paths.items[i])) || depth == NESTING_MAX)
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
	struct visit visit = { .git = git, .top = top };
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
		read_settings(&visit, shared);
	read_settings(&visit, own);
	cover_credentials(&visit, folder, is_first);
	hold_link_targets(git, folder);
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
static bool has_credentials(const char *folder)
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

/* It may have come with the checkout, so it does not stay among the user's own. */
void git_find_bare(struct git *git, const char *folder)
{
	auto_free char *config = path_join(folder, "config");
	size_t own = git->folders.count;

	if (!git_type_of(config) || strings_have(&git->folders, folder) ||
	    strings_have(&git->foreign, folder))
		return;
	if (has_credentials(folder)) {
		survey_folder(git, folder, folder, false);
		for (size_t i = own; i < git->folders.count; i++)
			strings_add(&git->foreign, git->folders.items[i]);
		if (!strings_have(&git->bare, folder))
			remember_bare(folder);
	} else {
		strings_add(&git->folders, folder);
		read_settings(&(struct visit){ .git = git, .top = folder }, config);
		hold_link_targets(git, folder);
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

bool git_is_public(void *context, const char *path)
{
	const struct git *git = context;
	auto_git_config struct git_config config = { 0 };

	return strings_have(&git->configs, path) && git_read_config(path, &config) &&
	       !git_has_credentials(&config);
}
