#include "gateway/runtime/bwrap/held/keeper/names.h"

#include <fnmatch.h>

#include "base/ascii.h"
#include "base/embed.h"

extern const char held_names_built_in[];
EMBED(held_names_built_in, "gateway/runtime/bwrap/held/keeper/names.list");

static bool is_literal(char letter)
{
	return letter != '*' && letter != '?' && letter != '[' && letter != ']' && letter != '\\';
}

/* The same in either case. */
static uint32_t bit_of(char letter)
{
	return 1U << (letter & 31);
}

static int add_name(struct names *names, struct cursor line, struct error *err)
{
	auto_with(strings_free) struct strings parts = { 0 };
	bool exempt = cursor_accept(&line, "!");
	uint32_t initials = 0;

	cursor_accept(&line, "**/");
	for (struct cursor part; cursor_split(&line, '/', &part);) {
		if (cursor_is(part, "..") || (cursor_is(part, "**") && line.size))
			return error_set(err, "a name holds at any depth, and takes no .. or **");
		if (part.size && !cursor_is(part, ".") && !cursor_is(part, "**"))
			strings_take(&parts, mem_strndup(part.data, part.size));
	}
	if (!parts.count)
		return error_set(err, "expected the name of a file or a folder");
	for (size_t i = 0; i < parts.count; i++)
		initials |= is_literal(parts.items[i][0]) ? bit_of(parts.items[i][0]) : UINT32_MAX;
	names->items = mem_grow(names->items, names->count, sizeof(*names->items));
	names->items[names->count++] = (struct held_name){ parts, exempt, initials };
	parts = (struct strings){ 0 };
	return 0;
}

static int add_line(struct names *names, struct cursor line, struct strings *paths,
		    struct error *err)
{
	const char *home = getenv("HOME");

	if (memchr(line.data, 0, line.size))
		return error_set(err, "this is not text; save the file as UTF-8");
	if (home && cursor_accept(&line, "~/"))
		strings_take(paths, mem_printf("%s/%.*s", home, (int)line.size, line.data));
	else if (line.data[0] == '/')
		strings_take(paths, mem_strndup(line.data, line.size));
	else
		return add_name(names, line, err);
	return 0;
}

int names_parse(struct names *names, struct cursor text, const char *source, struct strings *paths,
		struct error *err)
{
	struct cursor line;

	cursor_skip_bom(&text);
	for (unsigned int number = 1; cursor_split(&text, '\n', &line); number++) {
		for (size_t i = 0; i < line.size; i++)
			if (line.data[i] == '#' && (!i || ascii_is_space(line.data[i - 1])))
				line.size = i;
		line = cursor_trim(line, ascii_is_space);
		if (line.size && add_line(names, line, paths, err) < 0)
			return error_prefix(err, "%s:%u", source, number);
	}
	return 0;
}

void names_add_built_in(struct names *names)
{
	auto_with(strings_free) struct strings none = { 0 };
	struct error err;

	if (names_parse(names, cursor_of_text(held_names_built_in), "names.list", &none, &err) < 0)
		abort();
}

void names_free(struct names *names)
{
	for (size_t i = 0; i < names->count; i++)
		strings_free(&names->items[i].parts);
	free(names->items);
}

static bool differ(char pattern, char letter)
{
	return (pattern | 0x20) != (letter | 0x20) && is_literal(pattern);
}

/* In either case, since some file systems ignore it. Nearly all names differ at one end. */
static bool matches(const char *pattern, const char *part)
{
	return part[0] && !differ(pattern[0], part[0]) &&
	       !differ(pattern[strlen(pattern) - 1], part[strlen(part) - 1]) &&
	       fnmatch(pattern, part, FNM_CASEFOLD) == 0;
}

/* Whether the path ends with the name's first `length` parts. */
static bool ends_with(const struct held_name *name, size_t length, char *const *parts, size_t count)
{
	for (size_t i = 0; length <= count && i < length; i++)
		if (!matches(name->parts.items[i], parts[count - length + i]))
			return false;
	return length <= count;
}

enum held_verdict names_judge(const struct names *names, char *const *parts, size_t count)
{
	uint32_t initial = bit_of(parts[count - 1][0]);
	enum held_verdict verdict = HELD_FREE;

	for (const struct held_name *name = names->items; name < names->items + names->count;
	     name++) {
		if (!(name->initials & initial))
			continue;
		if (ends_with(name, name->parts.count, parts, count)) {
			if (name->exempt)
				return HELD_FREE;
			verdict = HELD_PRIVATE;
		}
		for (size_t length = 1; length < name->parts.count; length++)
			if (!verdict && !name->exempt && ends_with(name, length, parts, count))
				verdict = HELD_ON_THE_WAY;
	}
	return verdict;
}
