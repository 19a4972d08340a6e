#include "policy/load/own_presets.h"

#include <fcntl.h>

#include "base/ascii.h"
#include "base/file.h"
#include "policy/load/parse.h"
#include "policy/load/presets.h"
#include "policy/terms/words.h"

#define MACHINE_FOLDER OWN_PRESETS_MACHINE "presets"
#define IN_CONFIG "/outgate/presets"
#define SUFFIX ".policy"
#define READ_ONLY ":read"
#define PRESET_NAME_MAX 64

static char *user_folder;

void own_presets_set_user(char *config_folder)
{
	free(user_folder);
	user_folder = config_folder ? mem_printf("%s" IN_CONFIG, config_folder) : NULL;
	free(config_folder);
}

void own_presets_folders(const struct strings *homes, struct strings *folders)
{
	strings_add(folders, MACHINE_FOLDER);
	if (user_folder)
		strings_add(folders, user_folder);
	for (size_t i = 0; i < homes->count; i++) {
		auto_free char *usual = mem_printf("%s/.config" IN_CONFIG, homes->items[i]);

		if (!strings_have(folders, usual))
			strings_add(folders, usual);
	}
}

static bool is_in_name(uint8_t byte)
{
	return ascii_is_name_byte(byte) && !isupper(byte);
}

static bool is_name(struct cursor text)
{
	struct cursor name = cursor_span(&text, is_in_name);

	return !text.size && name.size && name.size <= PRESET_NAME_MAX && isalnum(name.data[0]);
}

static void add_names(const char *folder, struct strings *names)
{
	auto_with(strings_free) struct strings files = { 0 };

	if (!folder || file_list(AT_FDCWD, folder, &files) < 0)
		return;
	for (size_t i = 0; i < files.count; i++) {
		struct cursor name = cursor_of_text(files.items[i]);
		auto_free char *bare = NULL;

		if (!cursor_ends_with(name, SUFFIX))
			continue;
		bare = mem_strndup(name.data, name.size - strlen(SUFFIX));
		if (is_name(cursor_of_text(bare)) && !strings_have(names, bare))
			strings_add(names, bare);
	}
}

void own_presets_list(struct strings *names)
{
	for (size_t i = 0; presets_name(i); i++)
		strings_add(names, presets_name(i));
	add_names(MACHINE_FOLDER, names);
	add_names(user_folder, names);
	strings_sort(names);
}

/* One that cannot be read counts as there, so that it never gives way to another of its name. */
static char *find_file(const char *folder, const char *name)
{
	auto_free char *path = folder ? mem_printf("%s/%s" SUFFIX, folder, name) : NULL;
	struct stat status;

	if (!path || (lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR)))
		return NULL;
	return take_pointer(&path);
}

static int read_file(const struct preset *preset, struct buffer *text, struct error *err)
{
	auto_close int fd = open(preset->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, "cannot read %s", preset->path);
	if (!S_ISREG(status.st_mode) || (status.st_mode & S_IWOTH))
		return error_set(err, "%s must be a regular file that not everyone may write",
				 preset->path);
	/* As when sudo keeps HOME. */
	if (preset->is_users && status.st_uid && status.st_uid != geteuid())
		return error_set(err, "%s belongs to another user; make a copy of your own",
				 preset->path);
	return file_read_fd(fd, preset->path, POLICY_FILE_MAX, text, err);
}

static bool only_reads(const struct statement *rule)
{
	for (size_t i = 0; i < rule->methods.count; i++)
		if (strcmp(rule->methods.items[i], "GET") != 0 &&
		    strcmp(rule->methods.items[i], "HEAD") != 0)
			return false;
	return !rule->websocket;
}

/* Line for line, so that both forms have the same origins. A faulty line is left for the loader. */
static int narrow(struct cursor text, struct preset *preset, struct error *err)
{
	uint8_t line_end = words_hold(text, "\n") ? '\n' : '\r';
	struct cursor line, code, comment, rest, keyword;
	struct error ignored;

	while (cursor_split(&text, line_end, &line)) {
		const char *more = "";
		struct statement *rule = NULL;
		bool writes = false;

		if (words_split_line(line, &code, &comment, &ignored) == 0 &&
		    code.size <= POLICY_LINE_MAX && (rest = code, words_next(&rest, &keyword))) {
			if (cursor_is_nocase(keyword, "use") && !words_hold(rest, ":"))
				more = READ_ONLY;
			rule = statement_parse(code, &ignored);
		}
		if (rule && rule->kind == STATEMENT_ALLOW) {
			more = rule->methods.count ? "" : " methods=GET,HEAD";
			writes = !only_reads(rule);
		}
		if (rule)
			statement_free(rule);
		if (writes)
			return error_set(err,
					 "%s allows more than GET and HEAD by name, so it has no "
					 "read-only form",
					 preset->path);
		buffer_add_cursor(&preset->text, *more ? code : line);
		buffer_add_text(&preset->text, more);
		if (*more && comment.size) {
			buffer_add_text(&preset->text, " #");
			buffer_add_cursor(&preset->text, comment);
		}
		buffer_add_text(&preset->text, "\n");
	}
	return 0;
}

static int explain_missing(struct cursor name, struct error *err)
{
	auto_with(strings_free) struct strings names = { 0 };
	auto_buffer struct buffer known = { 0 };

	own_presets_list(&names);
	for (size_t i = 0; i < names.count; i++)
		if (!strchr(names.items[i], ':'))
			buffer_printf(&known, "%s%s", i ? ", " : "", names.items[i]);
	return error_set(err,
			 "there is no preset \"%.*s\"; name one of %s, or make one with `outgate "
			 "policy import --save NAME`",
			 WORD(name), buffer_text(&known));
}

int preset_read(struct cursor name, bool with_users, struct preset *preset, struct error *err)
{
	auto_free char *bare = NULL, *users = NULL;
	auto_buffer struct buffer whole = { 0 };
	bool read_only;

	*preset = (struct preset){ mem_lower(name.data, name.size) };
	read_only = cursor_ends_with(cursor_of_text(preset->name), READ_ONLY);
	bare = mem_strndup(preset->name,
			   strlen(preset->name) - (read_only ? strlen(READ_ONLY) : 0));
	if (!is_name(cursor_of_text(bare)))
		return explain_missing(name, err);
	preset->path = find_file(MACHINE_FOLDER, bare);
	users = find_file(user_folder, bare);
	/* A home that this user cannot enter holds nothing of theirs. */
	if (users && access(user_folder, F_OK) < 0)
		free(take_pointer(&users));
	if (!preset->path && !presets_text(bare) && users) {
		if (!with_users)
			return error_set(
				err, "%s is a user's preset, and the machine's policies take none",
				users);
		preset->path = take_pointer(&users);
		preset->is_users = true;
	}
	if (users && with_users)
		return error_set(err, "%s has the name of %s preset; rename it", users,
				 preset->path ? "the organisation's" : "a built-in");
	if (!preset->path && !presets_text(preset->name))
		return explain_missing(name, err);
	if (!preset->path) {
		buffer_add_text(&preset->text, presets_text(preset->name));
		return 0;
	}
	if (read_file(preset, read_only ? &whole : &preset->text, err) < 0)
		return -1;
	return narrow(buffer_view(&whole), preset, err);
}

void preset_free(struct preset *preset)
{
	free(preset->name);
	free(preset->path);
	buffer_free(&preset->text);
}

char *own_presets_path(const char *name, bool for_machine, struct error *err)
{
	bool valid = is_name(cursor_of_text(name));
	auto_free char *machines = valid ? find_file(MACHINE_FOLDER, name) : NULL;

	if (!valid)
		error_format(err,
			     "a preset's name is up to %d lower-case letters, digits, ., _ and -",
			     PRESET_NAME_MAX);
	else if (presets_text(name) || (machines && !for_machine))
		error_format(err, "there already is a preset %s; choose another name", name);
	else if (!for_machine && !user_folder)
		error_format(err, "there is no folder for presets; set HOME or XDG_CONFIG_HOME");
	else
		return mem_printf("%s/%s" SUFFIX, for_machine ? MACHINE_FOLDER : user_folder, name);
	return NULL;
}
