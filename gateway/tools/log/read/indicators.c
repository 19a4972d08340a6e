/*
 * There is no one format, so a line is not parsed but searched: it is made plain, its defanging is
 * undone, and each word that is a name, an address, a range or a URL counts. That reads lists, CSV,
 * JSON and prose alike. A word too many finds at worst a record too many.
 */
#include "gateway/tools/log/read/indicators.h"

#include <ctype.h>

#include "base/file.h"
#include "base/percent.h"
#include "policy/terms/address_class.h"
#include "policy/terms/name.h"
#include "policy/terms/path.h"

struct indicator {
	const char *key;
	bool whole; /* the host, with every name below it */
	struct strings paths; /* of URLs, decoded */
};

/* clang-format off */
/* What may stand in brackets for a character, as in [.] or (dot). */
static const char *const fangs[][2] = {
	{ ".", "." }, { "dot", "." }, { "://", "://" }, { ":", ":" }, { "/", "/" }, { "at", "@" }, { "@", "@" },
};

/* Escapes, and what word processors put in. Those that become nothing are invisible. */
static const char *const spellings[][2] = {
	{ "\\.", "." }, { "\\/", "/" }, { "\u00a0", " " }, { "\u2018", " " }, { "\u2019", " " },
	{ "\u201c", " " }, { "\u201d", " " }, { "\u2022", " " }, { "\u2013", " " }, { "\u2014", " " },
	{ "\u3000", " " }, { "\uff0c", " " }, { "\u2011", "-" }, { "\u200b", "" }, { "\ufeff", "" },
	{ "\u00ad", "" },
};
/* clang-format on */

static bool is_space(uint8_t byte)
{
	return byte <= ' ';
}

static bool is_in_brackets(uint8_t byte)
{
	return isalpha(byte) || (byte && strchr(".:/@ ", byte));
}

/* Consumes "[.]", or " [.] " with a space on both sides, and returns what it stands for. */
static const char *take_fang(struct cursor *text)
{
	struct cursor rest = *text, inside;
	bool spaced = cursor_accept(&rest, " ");
	uint8_t open, close;

	if (!cursor_u8(&rest, &open) || !open || !strchr("[({", open))
		return NULL;
	inside = cursor_trim(cursor_span(&rest, is_in_brackets), is_space);
	if (!cursor_u8(&rest, &close) || !close || !strchr("])}", close))
		return NULL;
	if (spaced)
		cursor_accept(&rest, " ");
	for (size_t i = 0; i < ARRAY_SIZE(fangs); i++) {
		if (cursor_is_nocase(inside, fangs[i][0])) {
			*text = rest;
			return fangs[i][1];
		}
	}
	return NULL;
}

static bool is_in_colour(uint8_t byte)
{
	return isdigit(byte) || byte == ';';
}

/* ECMA-48, 8.3.117: what a list keeps when it is saved from a terminal. */
static const char *take_colour(struct cursor *text)
{
	if (!cursor_accept(text, "\x1b["))
		return NULL;
	cursor_span(text, is_in_colour);
	cursor_accept(text, "m");
	return "";
}

static void make_plain(struct cursor line, struct buffer *out)
{
	while (line.size) {
		const char *plain = take_fang(&line);
		struct cursor byte;

		plain = plain ? plain : take_colour(&line);
		for (size_t i = 0; !plain && !isalnum(*line.data) && i < ARRAY_SIZE(spellings); i++)
			if (cursor_accept(&line, spellings[i][0]))
				plain = spellings[i][1];
		if (plain)
			buffer_add_text(out, plain);
		else if (cursor_take(&line, 1, &byte))
			buffer_add_cursor(out, byte);
	}
}

static bool is_in_word(uint8_t byte)
{
	return byte > ' ' && !strchr(",;|\"'`<>()[]{}", byte);
}

static bool is_decoration(uint8_t byte)
{
	return byte == '.' || byte == '*' || byte == '-' || byte == '!' || byte == '?';
}

static struct indicator *add_range(struct indicators *indicators, const struct ip *address,
				   unsigned int prefix)
{
	struct ip_range range = ip_range_of(address, prefix);

	indicators->prefixes[address->family == AF_INET6][prefix] = true;
	return map_get(&indicators->hosts, ip_format_range(&range).text, sizeof(struct indicator));
}

/* The host of "label:host:port" or "user:password@host". NULL if there is none. */
static struct indicator *add_host(struct indicators *indicators, struct cursor authority,
				  struct cursor *path)
{
	struct cursor host = authority, rest = *path;
	struct error ignored;
	struct ip address;
	struct name name;
	uint64_t prefix;

	while (!ip_parse(host, &address)) {
		if (!cursor_split(&authority, ':', &host))
			return NULL;
		host = cursor_trim(host, is_decoration);
		/* No top-level domain ends in a digit, as a version or a date does. */
		if (host.size && !isdigit(host.data[host.size - 1]) &&
		    (name_parse(host, &name) || name_parse_unicode(host, &name, &ignored) == 0) &&
		    strchr(name.text, '.'))
			return map_get(&indicators->hosts, name.text, sizeof(struct indicator));
	}
	/* A hosts file puts one of these before each name. */
	if (address_classify(&address, NULL) == ADDRESS_HOST)
		return NULL;
	if (cursor_accept(&rest, "/") && cursor_decimal(&rest, ip_size(&address) * 8, &prefix) &&
	    !rest.size)
		*path = rest;
	else
		prefix = ip_size(&address) * 8;
	return add_range(indicators, &address, (unsigned int)prefix);
}

static bool add_word(struct indicators *indicators, struct cursor word)
{
	const uint8_t *scheme_end = cursor_find(word, "://");
	struct cursor authority, path, before;
	uint8_t decoded[PATH_JUDGED_MAX];
	struct indicator *indicator;

	word = cursor_trim_end(word, is_decoration);
	if (scheme_end && !cursor_skip(&word, (size_t)(scheme_end - word.data) + strlen("://")))
		return false;
	authority = cursor_before(&word, "/?#\\^");
	/* An e-mail address says nothing against its provider. */
	if (!scheme_end && cursor_find(authority, "@"))
		return false;
	while (cursor_until(&authority, '@', &before) || cursor_until(&authority, '=', &before))
		continue;
	path = cursor_before(&word, "?#");
	/* In a URL, /24 is a path and no prefix. */
	indicator = add_host(indicators, authority, scheme_end ? &(struct cursor){ 0 } : &path);
	if (!indicator)
		return false;
	indicators->added++;
	if (path.size <= 1 || path.data[0] != '/' || path.size > sizeof(decoded)) {
		indicator->whole = true;
		return true;
	}
	strings_take(&indicator->paths,
		     mem_strndup(decoded, percent_decode(path, PERCENT_FULLY, decoded)));
	return true;
}

/* Not "Campaign #3" in a cell, after which more may come. */
static bool begins_comment(struct cursor word, bool may_be)
{
	return may_be && (cursor_is(word, "//") ||
			  (cursor_accept(&word, "#") && !(word.size && isdigit(*word.data))));
}

/* False for a line that is neither empty nor a comment, and gives nothing. */
static bool add_line(struct indicators *indicators, struct cursor line)
{
	auto_buffer struct buffer plain = { 0 };
	bool found = false, has_words = false, after_space = false;
	struct cursor rest;

	make_plain(line, &plain);
	rest = cursor_trim(buffer_view(&plain), is_space);
	if (cursor_accept(&rest, "; ") || cursor_accept(&rest, "!"))
		return true;
	do {
		struct cursor word = cursor_span(&rest, is_in_word);

		if (begins_comment(word, !has_words || (found && after_space)))
			break;
		has_words |= word.size > 0;
		found |= word.size && add_word(indicators, word);
		after_space = rest.size && is_space(*rest.data);
	} while (cursor_skip(&rest, 1));
	return found || !has_words;
}

/* Spreadsheets and PowerShell save UTF-16. */
static void convert_to_utf8(struct buffer *content)
{
	struct cursor text = buffer_view(content);
	bool is_little = cursor_accept(&text, "\xff\xfe");
	struct buffer converted = { 0 };
	uint16_t unit;

	if (!is_little && !cursor_accept(&text, "\xfe\xff"))
		return;
	while (cursor_u16(&text, &unit)) {
		unsigned int code = is_little ? __builtin_bswap16(unit) : unit;

		if (code < 0x80)
			buffer_printf(&converted, "%c", code ? code : ' ');
		else if (code < 0x800)
			buffer_printf(&converted, "%c%c", 0xc0 | code >> 6, 0x80 | (code & 0x3f));
		else
			buffer_printf(&converted, "%c%c%c", 0xe0 | code >> 12,
				      0x80 | (code >> 6 & 0x3f), 0x80 | (code & 0x3f));
	}
	buffer_free(content);
	*content = converted;
}

int indicators_read(struct indicators *indicators, const char *path, struct error *err)
{
	size_t number = 0, idle = 0, first_idle = 0, before = indicators->added;
	auto_buffer struct buffer content = { 0 };
	struct cursor text;

	if (file_read(path, INDICATORS_FILE_MAX, &content, err) < 0)
		return -1;
	convert_to_utf8(&content);
	text = buffer_view(&content);
	if (text.size && memchr(text.data, 0, text.size))
		return error_set(err, "%s is not text; save it as a list or as CSV", path);
	do {
		number++;
		if (!add_line(indicators, cursor_before(&text, "\n\r")) && !idle++)
			first_idle = number;
	} while (cursor_accept(&text, "\r\n") || cursor_skip(&text, 1));
	if (indicators->added == before)
		return error_set(err, "%s holds no name, address or URL", path);
	if (idle)
		strings_take(
			&indicators->remarks,
			mem_printf(
				"%zu line%s of %s held no name, address or URL; the first is line %zu.",
				idle, idle == 1 ? "" : "s", path, first_idle));
	return 0;
}

void indicators_free(struct indicators *indicators)
{
	for (size_t i = 0; i < indicators->hosts.count; i++)
		strings_free(&((struct indicator *)indicators->hosts.items[i])->paths);
	map_free(&indicators->hosts);
	strings_free(&indicators->remarks);
}

/* A path matches one that goes on from it at a boundary, since advisories and CSV cut URLs short.
 */
static bool has_path(const struct indicator *indicator, const char *path)
{
	uint8_t decoded[PATH_JUDGED_MAX + 1];
	size_t size;

	if (!indicator || indicator->whole || !path || strlen(path) > PATH_JUDGED_MAX)
		return indicator;
	size = percent_decode(cursor_of_text(path), PERCENT_FULLY, decoded);
	decoded[size] = '\0';
	for (size_t i = 0; i < indicator->paths.count; i++) {
		const char *wanted = indicator->paths.items[i];
		size_t length = strlen(wanted) - cursor_ends_with(cursor_of_text(wanted), "/");

		if (length <= size && strncasecmp(wanted, (const char *)decoded, length) == 0 &&
		    !isalnum(decoded[length]))
			return true;
	}
	return false;
}

static bool has_address(const struct indicators *indicators, const struct ip *address,
			const char *path)
{
	for (unsigned int prefix = 0; prefix <= ip_size(address) * 8; prefix++) {
		struct ip_range range;

		if (!indicators->prefixes[address->family == AF_INET6][prefix])
			continue;
		range = ip_range_of(address, prefix);
		if (has_path(map_find(&indicators->hosts, ip_format_range(&range).text), path))
			return true;
	}
	return false;
}

bool indicators_match(const struct indicators *indicators, struct cursor host, const char *path)
{
	struct cursor rest = host;
	struct ip address, inner;
	struct name name;

	if (ip_parse(host, &address)) {
		inner = address_unwrap(&address);
		return has_address(indicators, &address, path) ||
		       (!ip_equal(&inner, &address) && has_address(indicators, &inner, path));
	}
	if (!name_parse(cursor_before(&rest, ":"), &name))
		return false;
	for (const char *dot = name.text; (dot = strchr(dot, '.'));) {
		const struct indicator *above = map_find(&indicators->hosts, ++dot);

		if (above && above->whole)
			return true;
	}
	return has_path(map_find(&indicators->hosts, name.text), path);
}
