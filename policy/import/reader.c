#include "policy/import/reader.h"

#include "base/ascii.h"
#include "base/file.h"

static bool is_ordinary(uint8_t byte)
{
	return byte && byte != '\r' && byte != 0xc2;
}

int import_load(struct import *import, const char *path, struct buffer *text,
		struct import_place *place, struct error *err)
{
	bool piped = strcmp(path, "-") == 0;
	auto_buffer struct buffer raw = { 0 };
	struct cursor rest;
	uint8_t byte;

	strings_add(&import->files, piped ? "standard input" : path);
	*place = (struct import_place){ import->files.items[import->files.count - 1] };
	if (import->files.count > IMPORT_FILES_MAX)
		return import_exceed(*place, IMPORT_FILES_MAX, "files", err);
	if ((piped ? file_read_fd(STDIN_FILENO, place->file, IMPORT_FILE_SIZE_MAX, &raw, err)
		   : file_read(path, IMPORT_FILE_SIZE_MAX, &raw, err)) < 0)
		return -1;
	import->size += raw.size;
	if (import->size > IMPORT_SIZE_MAX)
		return import_exceed(*place, IMPORT_SIZE_MAX, "bytes in all files", err);
	rest = cursor_of(buffer_text(&raw), raw.size);
	cursor_skip_bom(&rest);
	while (buffer_add_cursor(text, cursor_span(&rest, is_ordinary)), rest.size) {
		if (cursor_accept(&rest, "\r\n") || cursor_accept(&rest, "\r"))
			byte = '\n';
		else if (cursor_accept(&rest, "\xc2\xa0"))
			byte = ' ';
		else if (!cursor_u8(&rest, &byte) || !byte)
			return import_fail(*place, "this is UTF-16 or binary; save it as UTF-8",
					   err);
		buffer_add(text, &byte, 1);
	}
	return 0;
}

bool import_next_line(struct cursor *text, struct import_place *place, struct cursor *line)
{
	if (!cursor_split(text, '\n', line))
		return false;
	place->line++;
	return true;
}

static bool is_in_word(uint8_t byte)
{
	return !ascii_is_blank(byte);
}

bool import_next_word(struct cursor *line, struct cursor *word)
{
	cursor_span(line, ascii_is_blank);
	if (!line->size || line->data[0] == '#')
		return false;
	*word = cursor_span(line, is_in_word);
	return true;
}

struct cursor import_trim(struct cursor text)
{
	text = cursor_trim(text, ascii_is_blank);
	if (text.size >= 2 && strchr("\"'", text.data[0]) &&
	    text.data[0] == text.data[text.size - 1])
		return cursor_of(text.data + 1, text.size - 2);
	return text;
}

bool import_is_ini_comment(struct cursor line)
{
	line = import_trim(line);
	return !line.size || line.data[0] == '#' || line.data[0] == ';';
}

static void remark(struct import *import, struct import_place place, bool lost, const char *text)
{
	auto_free char *key = mem_printf("%s:%u %s", place.file, place.line, text);

	/* With too many, import_check_room() refuses the whole. */
	if (import->remark_count > IMPORT_RULES_MAX || !map_add(&import->remarked, key))
		return;
	import->remarks = mem_grow(import->remarks, import->remark_count, sizeof(*import->remarks));
	import->remarks[import->remark_count++] =
		(struct import_remark){ place, lost, mem_strdup(text) };
}

void import_note(struct import *import, struct import_place place, const char *text)
{
	remark(import, place, false, text);
}

void import_lose(struct import *import, struct import_place place, const char *text)
{
	remark(import, place, true, text);
}

int import_fail(struct import_place place, const char *text, struct error *err)
{
	if (!place.line)
		return error_set(err, "%s: %s", place.file, text);
	return error_set(err, "%s:%u: %s", place.file, place.line, text);
}

int import_exceed(struct import_place place, size_t most, const char *what, struct error *err)
{
	auto_free char *text = mem_printf("more than %zu %s, which is the limit", most, what);

	return import_fail(place, text, err);
}

int import_check_room(const struct import *import, struct import_place place, struct error *err)
{
	if (import->rule_count > IMPORT_RULES_MAX)
		return import_exceed(place, IMPORT_RULES_MAX, "rules", err);
	if (import->remark_count > IMPORT_RULES_MAX)
		return import_exceed(place, IMPORT_RULES_MAX, "entries that are noted or not kept",
				     err);
	return 0;
}
