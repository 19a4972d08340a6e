#include "policy/terms/path.h"

#include <ctype.h>

#include "base/percent.h"
#include "policy/terms/words.h"

/* RFC 3629, 10: a lax decoder reads C0 AE as a dot. */
static bool holds_overlong_form(struct cursor bytes)
{
	for (size_t i = 0; i + 1 < bytes.size; i++) {
		uint8_t lead = bytes.data[i], next = bytes.data[i + 1];

		if (lead == 0xc0 || lead == 0xc1 || (lead == 0xe0 && next < 0xa0) ||
		    (lead == 0xf0 && next < 0x90) || lead >= 0xf8)
			return true;
	}
	return false;
}

static bool is_space_or_control(uint8_t byte)
{
	return byte <= ' ';
}

static bool is_dot(uint8_t byte)
{
	return byte == '.';
}

/*
 * RFC 3986, 3.3; and dots before a parameter, or before what a server may trim, drop, or take for
 * the end of the path.
 */
static bool is_dot_segment(struct cursor segment)
{
	uint8_t next;

	cursor_span(&segment, is_space_or_control);
	return cursor_span(&segment, is_dot).size &&
	       (!cursor_u8(&segment, &next) || is_space_or_control(next) || strchr(";?#", next));
}

bool path_is_ambiguous(struct cursor path)
{
	uint8_t bytes[PATH_JUDGED_MAX];
	struct cursor rest = cursor_of(bytes, 0);

	if (path.size > sizeof(bytes) || words_hold(path, "#") || !percent_is_valid(path))
		return true;
	rest.size = percent_decode(path, PERCENT_FULLY, bytes);
	/* A front end that passes the decoded path on would cut it, or start a second request. */
	if (memchr(bytes, 0, rest.size) || words_hold(rest, "\r\n") || holds_overlong_form(rest))
		return true;
	do {
		if (is_dot_segment(cursor_before(&rest, "/\\")))
			return true;
	} while (cursor_skip(&rest, 1));
	return false;
}

/* Whether every server takes it for one segment: not for none, for two, or for the last. */
static bool is_one_segment(struct cursor segment)
{
	uint8_t bytes[PATH_JUDGED_MAX];
	struct cursor decoded = cursor_of(bytes, 0);

	if (segment.size > sizeof(bytes))
		return false;
	decoded.size = percent_decode(segment, PERCENT_FULLY, bytes);
	cursor_span(&decoded, is_space_or_control);
	return decoded.size && !words_hold(decoded, "/\\?#;");
}

bool path_matches(const char *pattern, struct cursor path)
{
	struct cursor rest = cursor_of_text(pattern), literal, sent;

	while (cursor_until(&rest, '*', &literal)) {
		if (!cursor_take(&path, literal.size, &sent) || !cursor_equal(sent, literal))
			return false;
		if (!rest.size)
			return true;
		if (!is_one_segment(cursor_before(&path, "/")))
			return false;
	}
	return cursor_equal(path, rest);
}

bool path_covers(const char *outer, const char *inner)
{
	/* The '*' that ends `inner` can only be matched by one that ends `outer`. */
	return path_matches(outer, cursor_of_text(inner));
}

static bool is_visible(uint8_t byte)
{
	return isgraph(byte);
}

const char *path_pattern_fault(struct cursor pattern)
{
	struct cursor rest = pattern;

	if (!cursor_accept(&rest, "/"))
		return "a path begins with /, and /* matches every one";
	for (size_t i = 1; i + 1 < pattern.size; i++)
		if (pattern.data[i] == '*' &&
		    (pattern.data[i - 1] != '/' || pattern.data[i + 1] != '/'))
			return "a * may only end a path, or stand for one whole segment";
	if (words_hold(pattern, "?#,"))
		return "a path is matched without its query; leave out the ? and what follows";
	cursor_span(&rest, is_visible);
	if (rest.size)
		return "write it as clients send it, with %XX for each byte that is not ASCII";
	if (path_is_ambiguous(pattern))
		return "it has a dot segment or a broken %XX, so no request could match it";
	return NULL;
}

static bool is_method_byte(uint8_t byte)
{
	return isupper(byte) || isdigit(byte) || byte == '-' || byte == '_';
}

bool path_is_method(struct cursor method)
{
	struct cursor token = cursor_span(&method, is_method_byte);

	return !method.size && token.size && token.size <= METHOD_SIZE_MAX &&
	       !cursor_is(token, "CONNECT");
}

bool path_any_covers(const struct strings *patterns, const char *pattern)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (path_covers(patterns->items[i], pattern))
			return true;
	return false;
}
