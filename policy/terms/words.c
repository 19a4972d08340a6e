#include "policy/terms/words.h"

#include <ctype.h>

#include "base/cleanup.h"

/* What editors, web pages and joined files leave where a space was meant. */
static const char *const wide_spaces[] = {
	"\u00a0", "\u2007", "\u2009", "\u200b", "\u202f", "\u3000", "\ufeff",
};

static bool take_space(struct cursor *text)
{
	if (!text->size)
		return false;
	if (isascii(text->data[0]))
		return isspace(text->data[0]) && text->data[0] != '\n' && cursor_skip(text, 1);
	for (size_t i = 0; i < ARRAY_SIZE(wide_spaces); i++)
		if (cursor_accept(text, wide_spaces[i]))
			return true;
	return false;
}

static void skip_space(struct cursor *text)
{
	while (take_space(text))
		continue;
}

bool words_next(struct cursor *text, struct cursor *word)
{
	skip_space(text);
	*word = cursor_of(text->data, 0);
	while (!take_space(text) && cursor_skip(text, 1))
		word->size++;
	skip_space(text);
	return word->size;
}

bool words_hold(struct cursor word, const char *bytes)
{
	for (; word.size && *bytes; bytes++)
		if (memchr(word.data, *bytes, word.size))
			return true;
	return false;
}

struct cursor words_unquote(struct cursor text)
{
	if (text.size < 2 || text.data[0] != '"' || text.data[text.size - 1] != '"')
		return text;
	return cursor_of(text.data + 1, text.size - 2);
}

static int check_bytes(struct cursor word, struct error *err)
{
	uint8_t byte;

	while (cursor_u8(&word, &byte)) {
		if (!byte)
			return error_set(err,
					 "the line holds a NUL byte, as UTF-16 and binary files "
					 "do; save the policy as UTF-8");
		if (iscntrl(byte))
			return error_set(err,
					 "the line holds the control character 0x%02x; remove it",
					 byte);
	}
	return 0;
}

int words_split_line(struct cursor line, struct cursor *text, struct cursor *comment,
		     struct error *err)
{
	struct cursor rest = line, word, last = cursor_of(NULL, 0);
	bool commented = cursor_until(&line, '#', &rest);

	*comment = commented ? line : cursor_of(NULL, 0);
	skip_space(&rest);
	*text = cursor_of(rest.data, 0);
	while (words_next(&rest, &word)) {
		if (check_bytes(word, err) < 0)
			return -1;
		last = word;
		while (!rest.size && word.size && word.data[word.size - 1] == ',')
			word.size--;
		if (word.size)
			text->size = (size_t)(word.data - text->data) + word.size;
	}
	/* Cutting a path short at its # would give a rule that nobody wrote. */
	if (commented && words_hold(last, "/") && last.data + last.size + 1 == comment->data)
		return error_set(err, "a # follows a path; if it begins a comment, put a space "
				      "before it");
	return 0;
}
