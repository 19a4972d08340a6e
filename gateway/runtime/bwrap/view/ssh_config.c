#include "gateway/runtime/bwrap/view/ssh_config.h"

#include <glob.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host_path.h"

#define SYSTEM_FOLDER "/etc/ssh"
#define CONFIG_MAX (1 << 20)
#define FILES_MAX 1024

struct search {
	struct view *view;
	const char *home;
	const char *folder; /* of relative names */
	struct strings seen;
};

static void visit(struct search *search, const char *path, bool checked);

static bool is_separator(uint8_t byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r' || byte == '=';
}

static bool is_in_keyword(uint8_t byte)
{
	return !is_separator(byte);
}

/* ssh_config(5): arguments are parted by blanks, and may be in quotes. NULL after the last. */
static char *take_argument(struct cursor *line)
{
	auto_buffer struct buffer word = { 0 };
	uint8_t quote = 0, byte;

	cursor_span(line, is_separator);
	if (!line->size || line->data[0] == '#')
		return NULL;
	while (cursor_u8(line, &byte) && (quote || byte == '=' || !is_separator(byte))) {
		if (quote ? byte == quote : byte == '"' || byte == '\'')
			quote = quote ? 0 : byte;
		else
			buffer_add(&word, &byte, 1);
	}
	return mem_strdup(buffer_text(&word));
}

static void visit_matches(struct search *search, const char *argument)
{
	auto_free char *pattern = strncmp(argument, "~/", 2) == 0
					  ? path_join(search->home, argument + 2)
					  : path_join(search->folder, argument);
	glob_t found = { 0 };

	glob(pattern, GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		visit(search, found.gl_pathv[i], true);
	globfree(&found);
}

static void follow_includes(struct search *search, struct cursor text)
{
	for (struct cursor line; cursor_split(&text, '\n', &line);) {
		cursor_span(&line, is_separator);
		if (!cursor_is_nocase(cursor_span(&line, is_in_keyword), "Include"))
			continue;
		for (char *argument; (argument = take_argument(&line)); free(argument))
			visit_matches(search, argument);
	}
}

static bool is_new(struct search *search, const char *path)
{
	if (strings_have(&search->seen, path))
		return false;
	strings_add(&search->seen, path);
	return true;
}

/* A copy must not reveal what is private. In /etc such a file, fatal to ssh, becomes empty. */
static void visit(struct search *search, const char *path, bool checked)
{
	auto_free char *real = realpath(path, NULL);
	auto_buffer struct buffer text = { 0 };
	struct error ignored;
	struct stat file;

	if (!real || search->seen.count == FILES_MAX || !view_shows(search->view, real) ||
	    view_can_change(search->view, real) || stat(real, &file) < 0 ||
	    !S_ISREG(file.st_mode) || !is_new(search, real))
		return;
	if (file.st_mode & S_IROTH ? file_read(real, CONFIG_MAX, &text, &ignored) < 0
				   : !path_within(real, "/etc"))
		return;
	if (checked && file.st_uid == 0 && !(file.st_mode & (S_IWGRP | S_IWOTH)))
		view_add_file(search->view, real, buffer_view(&text));
	follow_includes(search, buffer_view(&text));
}

void ssh_config_add(struct view *view, const char *home)
{
	auto_free char *own_folder = path_join(home, ".ssh"),
		       *own = path_join(own_folder, "config");
	struct search search = { view, home, SYSTEM_FOLDER };

	visit(&search, SYSTEM_FOLDER "/ssh_config", false);
	search.folder = own_folder;
	visit(&search, own, true);
	strings_free(&search.seen);
}
