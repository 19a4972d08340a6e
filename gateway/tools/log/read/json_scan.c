#include "gateway/tools/log/read/json_scan.h"

#include <stdlib.h>

#include "base/ascii.h"

#define DEPTH_MAX 32

static bool is_space(uint8_t byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static bool is_unescaped(uint8_t byte)
{
	return byte >= 0x20 && byte != '"' && byte != '\\';
}

void scan_space(struct cursor *from)
{
	cursor_span(from, is_space);
}

bool scan_mark(struct cursor *from, char mark)
{
	if (!from->size || *from->data != (uint8_t)mark || !cursor_skip(from, 1))
		return false;
	scan_space(from);
	return true;
}

static bool take_hex(struct cursor *from, uint32_t *unit)
{
	char digits[5] = "";

	if (!cursor_copy(from, digits, 4) || strspn(digits, "0123456789abcdefABCDEF") != 4)
		return false;
	*unit = (uint32_t)strtoul(digits, NULL, 16);
	return true;
}

/* RFC 8259 section 7: one escape, as a UTF-16 code unit. */
static bool take_escape(struct cursor *from, uint32_t *unit)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	const char *found;
	uint8_t letter;

	if (!cursor_accept(from, "\\") || !cursor_u8(from, &letter))
		return false;
	if (letter == 'u')
		return take_hex(from, unit);
	found = memchr(letters, letter, sizeof(letters) - 1);
	*unit = found ? (uint8_t)meanings[found - letters] : 0;
	return found;
}

bool scan_string(struct cursor *from, struct cursor *inside)
{
	struct cursor rest = *from;
	uint32_t unit;

	if (!cursor_accept(&rest, "\""))
		return false;
	*inside = rest;
	for (cursor_span(&rest, is_unescaped); rest.size && *rest.data != '"';
	     cursor_span(&rest, is_unescaped))
		if (!take_escape(&rest, &unit))
			return false;
	inside->size -= rest.size;
	*from = rest;
	return scan_mark(from, '"');
}

/* RFC 8259 section 6. */
static bool take_number(struct cursor *from)
{
	cursor_accept(from, "-");
	if (!cursor_accept(from, "0") && !cursor_span(from, ascii_is_digit).size)
		return false;
	if (cursor_accept(from, ".") && !cursor_span(from, ascii_is_digit).size)
		return false;
	if (!cursor_accept(from, "e") && !cursor_accept(from, "E"))
		return true;
	if (!cursor_accept(from, "+"))
		cursor_accept(from, "-");
	return cursor_span(from, ascii_is_digit).size > 0;
}

static bool take_value(struct cursor *from, unsigned int depth);

static bool take_members(struct cursor *from, char closer, unsigned int depth)
{
	struct cursor key;

	if (scan_mark(from, closer))
		return true;
	do {
		if (closer == '}' && (!scan_string(from, &key) || !scan_mark(from, ':')))
			return false;
		if (depth == DEPTH_MAX || !take_value(from, depth + 1))
			return false;
	} while (scan_mark(from, ','));
	return scan_mark(from, closer);
}

static bool take_value(struct cursor *from, unsigned int depth)
{
	struct cursor inside;

	if (from->size && *from->data == '"')
		return scan_string(from, &inside);
	if (scan_mark(from, '{'))
		return take_members(from, '}', depth);
	if (scan_mark(from, '['))
		return take_members(from, ']', depth);
	if (!cursor_accept(from, "true") && !cursor_accept(from, "false") &&
	    !cursor_accept(from, "null") && !take_number(from))
		return false;
	scan_space(from);
	return true;
}

bool scan_value(struct cursor *from, struct cursor *whole)
{
	*whole = *from;
	if (!take_value(from, 0))
		return false;
	whole->size -= from->size;
	while (is_space(whole->data[whole->size - 1]))
		whole->size--;
	return true;
}

/* RFC 3629 section 3. */
static char *put_character(char *to, uint32_t c)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	unsigned int following = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

	if (!c)
		return stpcpy(to, "\\x00");
	*to++ = (char)(leads[following] | c >> 6 * following);
	while (following--)
		*to++ = (char)(0x80 | (c >> 6 * following & 0x3f));
	return to;
}

/* The character that begins with `high`, whose second half may come next. */
static uint32_t join_surrogates(uint32_t high, struct cursor *from)
{
	struct cursor rest = *from;
	uint32_t low;

	if (high < 0xd800 || high > 0xdfff)
		return high;
	if (high > 0xdbff || !take_escape(&rest, &low) || low < 0xdc00 || low > 0xdfff)
		return 0xfffd;
	*from = rest;
	return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

char *scan_unescape(struct cursor inside, char *to)
{
	for (;;) {
		const uint8_t *escape = memchr(inside.data, '\\', inside.size);
		size_t plain = escape ? (size_t)(escape - inside.data) : inside.size;
		uint32_t unit;

		if (cursor_copy(&inside, to, plain))
			to += plain;
		if (!escape || !take_escape(&inside, &unit))
			break;
		to = put_character(to, join_surrogates(unit, &inside));
	}
	*to = '\0';
	return to + 1;
}
