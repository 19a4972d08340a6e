/*
 * URLs go first. Then each name in the text is tried as that of a setting, wherever it stands: at
 * the start of a line, in a comment, or within another's value, as in "-Dhttp.proxyPassword=x".
 */
#include "gateway/runtime/bwrap/view/scrub.h"

#include <ctype.h>

#include "base/ascii.h"
#include "gateway/runtime/bwrap/view/scrub_names.h"
#include "gateway/runtime/bwrap/view/scrub_url.h"

struct line {
	const uint8_t *start;
	uint8_t quote; /* that is open */
	unsigned int names; /* so far */
	bool in_comment, after_setenv;
};

struct scan {
	struct buffer *out;
	enum scrub_syntax syntax;
	const uint8_t *copied; /* all before this is settled */
	struct cursor rest;
	struct line line;
	bool secret_pair; /* XML: <name> was a credential's, so <value> is one */
};

/* Switches, and the examples in Maven's own settings.xml. */
static const char *const harmless_values[] = {
	"",
	"true",
	"false",
	"yes",
	"no",
	"on",
	"off",
	"0",
	"1",
	"proxypass",
	"repopwd",
	"optional; leave empty if not used.",
	"/path/to/private/key",
};

static bool is_in_name(uint8_t byte)
{
	return (uint8_t)((byte | 0x20) - 'a') < 26 || (uint8_t)(byte - '0') < 10 || byte == '_' ||
	       byte == '-' || byte == '.';
}

static bool is_quote(uint8_t byte)
{
	return byte == '"' || byte == '\'';
}

static bool is_in_line(uint8_t byte)
{
	return byte != '\n' && byte != '\r';
}

static uint8_t peek(struct cursor text)
{
	return text.size ? text.data[0] : '\n';
}

static struct cursor between(const uint8_t *start, struct cursor rest)
{
	return cursor_of(start, (size_t)(rest.data - start));
}

static void skip_past(struct cursor *text, const char *end)
{
	const uint8_t *at = memmem(text->data, text->size, end, strlen(end));
	size_t size = at ? (size_t)(at - text->data) + strlen(end) : text->size;

	*text = cursor_of(text->data + size, text->size - size);
}

/* Puts `with` in place of all from `start` to `rest`, and goes on from there. */
static void replace(struct scan *scan, const uint8_t *start, struct cursor rest, const char *with)
{
	if (start > scan->copied)
		buffer_add(scan->out, scan->copied, (size_t)(start - scan->copied));
	buffer_add_text(scan->out, with);
	scan->copied = rest.data;
	scan->rest = cursor_of(rest.data, scan->rest.size - (size_t)(rest.data - scan->rest.data));
}

/* A reference to a variable is harmless too. */
static bool is_harmless(const struct scan *scan, struct cursor value)
{
	bool expands = scan->syntax == SCRUB_SHELL && peek(value) != '\'';

	value = cursor_trim_end(value, ascii_is_space);
	if (value.size > 1 && is_quote(value.data[0]) &&
	    value.data[value.size - 1] == value.data[0])
		value = cursor_of(value.data + 1, value.size - 2);
	for (size_t i = 0; i < ARRAY_SIZE(harmless_values); i++)
		if (cursor_is_nocase(value, harmless_values[i]))
			return true;
	if (cursor_accept(&value, "${"))
		return cursor_span(&value, is_in_name).size && cursor_is(value, "}");
	return expands && cursor_accept(&value, "$") && cursor_span(&value, is_in_name).size &&
	       !value.size;
}

/* At its opening quote. A string may span lines. */
static void skip_string(struct cursor *text, bool single_has_escapes)
{
	uint8_t quote = peek(*text), byte;
	const char *triple = quote == '"' ? "\"\"\"" : "'''";

	if (cursor_accept(text, triple)) {
		skip_past(text, triple);
		return;
	}
	for (bool more = cursor_skip(text, 1); more && cursor_u8(text, &byte) && byte != quote;)
		if (byte == '\\' && (quote == '"' || single_has_escapes))
			more = cursor_skip(text, 1);
}

/* A shell's word, or, with `ends` that lack a blank, a phrase. It stops at the quote `outer`. */
static void skip_word(struct cursor *text, uint8_t outer, const char *ends)
{
	for (unsigned int depth = 0; text->size;) {
		uint8_t byte = peek(*text);

		if (byte == outer || !is_in_line(byte) || (!depth && strchr(ends, byte)))
			return;
		if (is_quote(byte) && !outer) {
			skip_string(text, false);
			continue;
		}
		depth += byte == '(' || byte == '{' || (byte == '`' && !depth);
		depth -= depth && (byte == ')' || byte == '}');
		if (!cursor_skip(text, byte == '\\' && text->size > 1 ? 2 : 1))
			return;
	}
}

/* A last `=` is the padding of Base64. */
static bool starts_setting(struct cursor line)
{
	cursor_span(&line, is_in_name);
	return cursor_accept(&line, ": ") || cursor_accept(&line, " =") ||
	       (cursor_accept(&line, "=") && isgraph(peek(line)) && peek(line) != '=');
}

/* To the end of the line, and of those that go on with it: after a backslash, or set in deeper. */
static void skip_lines(const struct scan *scan, struct cursor *text)
{
	struct cursor own = cursor_of(scan->line.start, (size_t)(text->data - scan->line.start));
	size_t depth = cursor_span(&own, ascii_is_blank).size;

	for (;;) {
		struct cursor line = cursor_span(text, is_in_line), next = *text;
		bool joined = line.size && line.data[line.size - 1] == '\\', deeper;

		cursor_accept(&next, "\r");
		if (!cursor_accept(&next, "\n"))
			return;
		deeper = cursor_span(&next, ascii_is_blank).size > depth;
		if (!joined && (!deeper || starts_setting(next)))
			return;
		*text = next;
	}
}

static void drop_line(struct scan *scan, struct cursor value)
{
	struct cursor rest = value, first = cursor_span(&rest, is_in_line);

	rest = value;
	if (cursor_find(first, "PRIVATE KEY-----") && !cursor_find(first, "-----END"))
		skip_past(&rest, "-----END");
	skip_lines(scan, &rest);
	if (!is_harmless(scan, between(value.data, rest)))
		replace(scan, scan->line.start, rest, "");
}

static void empty_value(struct scan *scan, struct cursor value, uint8_t outer, bool after_colon)
{
	bool nested = scan->syntax == SCRUB_NESTED && !outer;
	bool quoted = !outer && is_quote(peek(value));
	struct cursor rest = value;

	if (nested && quoted)
		skip_string(&rest, !after_colon);
	else if (nested && (peek(value) == '{' || peek(value) == '['))
		return;
	else if (nested && after_colon && !scan->line.names)
		skip_lines(scan, &rest);
	else if (nested)
		skip_word(&rest, 0, ",;})");
	else if (outer && cursor_accept(&rest, outer == '"' ? "'" : "\""))
		skip_past(&rest, outer == '"' ? "'" : "\"");
	else
		skip_word(&rest, outer, after_colon ? ";" : outer ? " \t" : " \t;&|)");
	if (is_harmless(scan, between(value.data, rest)))
		return;
	scan->line.quote = outer;
	replace(scan, value.data, rest, nested || quoted ? "\"\"" : "");
}

static bool is_in_address(uint8_t byte)
{
	return !isspace(byte) && !is_quote(byte);
}

/* A proxy is often written without a scheme: user:password@host:3128. */
static void drop_proxy_user(struct scan *scan, struct cursor value)
{
	struct cursor address;
	const uint8_t *at;

	cursor_span(&value, is_quote);
	address = cursor_span(&(struct cursor){ value.data, value.size }, is_in_address);
	at = address.size ? memrchr(address.data, '@', address.size) : NULL;
	if (at && cursor_skip(&value, (size_t)(at + 1 - address.data)))
		replace(scan, address.data, value, "");
}

static bool names_proxy(struct cursor name)
{
	return cursor_is(name, "-x") ||
	       (name.size >= 5 &&
		cursor_is_nocase(cursor_of(name.data + name.size - 5, 5), "proxy"));
}

/* curl's `user = name:password`, and npm's `key`, which holds the key itself. */
static bool is_secret_line(struct cursor name, struct cursor value)
{
	value = cursor_span(&value, is_in_line);
	cursor_accept(&name, "--");
	if (cursor_is(name, "user") || cursor_is_nocase(name, "-u") || cursor_is(name, "cert"))
		return cursor_find(value, ":");
	if (cursor_is(name, "header") || cursor_is(name, "-H"))
		return cursor_find(value, "Bearer ") || cursor_find(value, "Basic ");
	return cursor_find(value, "PRIVATE KEY-----");
}

/* Whether nothing but one word is left of the line, so that this is no sentence. */
static bool is_one_word(struct cursor value)
{
	skip_word(&value, '\n', " \t");
	cursor_span(&value, ascii_is_blank);
	return !is_in_line(peek(value));
}

/* Without a sign: `setenv NAME value`, `--name value`, `name "value"`, or two words on a line. */
static bool blank_assigns(const struct scan *scan, struct cursor name, struct cursor value,
			  uint8_t outer)
{
	return scan->line.after_setenv || name.data[0] == '-' ||
	       (scan->syntax != SCRUB_SHELL && !outer && is_quote(peek(value))) ||
	       (scan->syntax == SCRUB_LINES && !scan->line.names && is_one_word(value));
}

static void try_setting(struct scan *scan, struct cursor name)
{
	bool whole_line = scan->syntax == SCRUB_LINES && !scan->line.names, colon, sign, spaced;
	struct cursor value = scan->rest;
	uint8_t outer = scan->line.quote;

	if (outer && peek(value) == outer && cursor_skip(&value, 1))
		outer = 0;
	spaced = cursor_span(&value, ascii_is_blank).size;
	if (cursor_accept(&value, "::") || cursor_accept(&value, "://") ||
	    (spaced && cursor_accept(&value, "==")))
		return;
	colon = cursor_accept(&value, ":");
	sign = colon || cursor_accept(&value, "=");
	if (scan->syntax == SCRUB_SHELL && sign && !colon && spaced && !scan->line.in_comment)
		return; /* a comparison */
	if (scan->syntax != SCRUB_SHELL || colon || spaced)
		cursor_span(&value, ascii_is_blank);
	if (!sign && !(spaced && blank_assigns(scan, name, value, outer)))
		return;
	/* An apostrophe in a comment opens no string. */
	if (scan->line.in_comment)
		value = cursor_span(&value, is_in_line);
	if (names_proxy(name))
		drop_proxy_user(scan, value);
	else if (whole_line && (scrub_is_secret_name(name) || is_secret_line(name, value)))
		drop_line(scan, value);
	else if (!whole_line && scrub_is_secret_name(name))
		empty_value(scan, value, outer, colon);
}

/* After "${" and the name: a default, as in ${TOKEN:-value}. */
static void try_default(struct scan *scan, struct cursor name)
{
	struct cursor value = scan->rest, rest;

	if (!(cursor_accept(&value, ":-") || cursor_accept(&value, ":=") ||
	      cursor_accept(&value, "=")) ||
	    !scrub_is_secret_name(name))
		return;
	rest = value;
	skip_word(&rest, '\n', "}");
	if (!is_harmless(scan, between(value.data, rest)))
		replace(scan, value.data, rest, "");
}

/* After "<" and the name. */
static void try_element(struct scan *scan, struct cursor name)
{
	struct cursor rest = scan->rest, content;
	bool secret = scrub_is_secret_name(name) || (scan->secret_pair && cursor_is(name, "value"));
	const uint8_t *start;
	bool found;

	if (!secret && !cursor_is(name, "name"))
		return;
	if (!cursor_until(&rest, '>', &content) || (content.size && rest.data[-2] == '/'))
		return;
	start = rest.data;
	while ((found = cursor_until(&rest, '<', &content)) && cursor_accept(&rest, "![CDATA["))
		skip_past(&rest, "]]>");
	if (!found || peek(rest) != '/')
		return;
	rest = cursor_of(rest.data - 1, rest.size + 1);
	content = between(start, rest);
	scan->secret_pair = !secret && scrub_is_secret_name(content);
	if (secret && !is_harmless(scan, content))
		replace(scan, start, rest, "");
}

static void take_name(struct scan *scan, uint8_t before)
{
	struct cursor name = cursor_span(&scan->rest, is_in_name);

	if (scan->syntax == SCRUB_XML && before == '<')
		try_element(scan, name);
	else if (before == '{' && name.data - scan->line.start > 1 && name.data[-2] == '$')
		try_default(scan, name);
	else if (scan->syntax != SCRUB_XML || peek(scan->rest) == '=')
		try_setting(scan, name);
	scan->line.after_setenv =
		cursor_is(name, "setenv") || cursor_is(name, "-x") || cursor_is(name, "-gx");
	/* npm's names begin with their registry: //host/path/:_authToken. */
	if (scan->syntax != SCRUB_LINES ||
	    !(before == '/' || before == ':' || before == '@' || cursor_is(name, "export")) ||
	    peek(scan->rest) == '=')
		scan->line.names++;
}

void scrub(struct buffer *out, struct cursor text, enum scrub_syntax syntax)
{
	auto_buffer struct buffer plain = { 0 };
	struct scan scan = { out, syntax };
	uint8_t byte = '\n';

	if (syntax == SCRUB_ALL)
		return;
	scrub_urls(&plain, text);
	scan.rest = buffer_view(&plain);
	scan.copied = scan.line.start = scan.rest.data;
	while (scan.rest.size) {
		if (is_in_name(peek(scan.rest)))
			take_name(&scan, byte);
		if (!cursor_u8(&scan.rest, &byte))
			break;
		if (byte == '\n')
			scrub_skip_plain_lines(&scan.rest);
		if (!is_in_line(byte))
			scan.line = (struct line){ scan.rest.data };
		else if (!scan.line.names && (byte == '#' || byte == ';'))
			scan.line.in_comment = true;
		else if (is_quote(byte) && (!scan.line.quote || scan.line.quote == byte))
			scan.line.quote ^= byte;
	}
	replace(&scan, scan.rest.data, scan.rest, "");
}
