/* Reads the host's settings for the programs that they have git run, and for files to cover. */
#include <ctype.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/config/credentials.h"
#include "gateway/runtime/bwrap/git/config/include.h"
#include "gateway/runtime/bwrap/git/config/inert.h"
#include "gateway/runtime/bwrap/git/survey.h"

#define SYSTEM_CONFIG "/etc/gitconfig"

static void add_once(struct strings *list, const char *path)
{
	if (!strings_have(list, path))
		strings_add(list, path);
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

/* The absolute form of a path in a setting, or NULL. */
static char *locate(const struct git_visit *visit, const char *given)
{
	auto_free char *path = given && given[0] ? git_expand(given) : NULL;

	if (!path || (path[0] != '/' && !visit->top))
		return NULL;
	return path_join(visit->top ? visit->top : "/", path);
}

static void hold_program(const struct git_visit *visit, const char *given)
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

static void hold_hooks(const struct git_visit *visit, const char *given)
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
static void hold_command(const struct git_visit *visit, const char *command)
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
	const struct git_visit *visit = context;
	auto_free char *named = git_credential_file(setting), *file = locate(visit, named);

	git_cover_file(visit->git, file);
	if (!setting->value || !setting->value[0])
		return;
	if (strcmp(setting->key, "core.hookspath") == 0)
		hold_hooks(visit, setting->value);
	else if (strcmp(setting->key, "init.templatedir") == 0)
		hold_program(visit, setting->value);
	else if (names_command(setting) && !named)
		hold_command(visit, setting->value);
}

/* A tracked file that looked changed would be committed so. Only a credential is worth that. */
static void on_file(void *context, const char *path, const struct git_config *config)
{
	struct git_visit *visit = context;
	struct git *git = visit->git;
	auto_free char *real = realpath(path, NULL), *beside = path_parent(path);

	if (strings_have(&git->folders, beside) &&
	    git_is_among(basename(path), "config config.worktree"))
		return;
	hold(git, path);
	if (!real)
		return;
	if (git_has_credentials(config) ||
	    (!git_in_reach(git, real) && git_has_setting(config, git_is_withheld)))
		git_cover_config(git, real, config, "");
	else
		visit->signs |= git_has_setting(config, git_asks_to_sign);
}

void git_survey_settings(struct git_visit *visit, const char *path)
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
	struct git_visit visit = { .git = git };

	strings_add(&files, SYSTEM_CONFIG);
	if (system && system[0] == '/')
		strings_add(&files, system);
	git_global_files(&files);
	for (size_t i = 0; i < files.count; i++)
		git_survey_settings(&visit, files.items[i]);
	git->global_count = git->relative_programs.count;
	visit.top = git->view->working_folder;
	for (size_t i = 0; i < files.count; i++)
		git_survey_settings(&visit, files.items[i]);
	git_cover_file(git, store);
	git_cover_file(git, other_store);
}

/* role.c knows these by name, but not where they lead. A hook is often a link to a script. */
void git_hold_link_targets(struct git *git, const char *folder)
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
