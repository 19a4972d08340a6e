/*
 * Regular expressions over names and URLs. Each is split into its alternatives. One that says what
 * a pattern says becomes that pattern. Any other is run on single names, and for a class of names
 * it is MAYBE unless its form proves the answer.
 */
#include "base/ascii.h"
#include "policy/import/squid/squid.h"

#define TEXT_SIZE_MAX 1024
#define BRANCHES_MAX 256 /* of one expression */
#define COMPILED_MAX 4096 /* of all */
#define COPIES_MAX 16384 /* bytes, once regcomp() has written out each repetition */

/* Past the escape, bracket expression or byte at `at`. */
static const char *skip_atom(const char *at)
{
	if (*at != '[')
		return at + (*at == '\\' && at[1] ? 2 : 1);
	at += at[1] == '^' ? 2 : 1;
	for (at += *at == ']'; *at && *at != ']'; at++)
		if (at[0] == '[' && at[1] == ':' && strstr(at, ":]"))
			at = strstr(at, ":]") + 1;
	return at + !!*at;
}

/* The first of these bytes outside any group, or the end. */
static const char *find_bare(const char *at, const char *bytes)
{
	for (int depth = 0; *at && (depth || !strchr(bytes, *at)); at = skip_atom(at))
		depth += (*at == '(') - (depth && *at == ')');
	return at;
}

/* Writes out `a|b`, `(a|b)` and `(a)?`, as long as there is room. Repeated groups stay. */
static void expand(const char *text, struct strings *branches, size_t *room)
{
	const char *open = find_bare(text, "|"), *close;

	if (*open && *room) {
		auto_free char *left = mem_strndup(text, (size_t)(open - text));

		--*room;
		expand(left, branches, room);
		expand(open + 1, branches, room);
		return;
	}
	for (open = find_bare(text, "("); *room && *open; open = find_bare(close + 1, "(")) {
		const char *rest;

		close = find_bare(open + 1, ")");
		if (!*close)
			break;
		rest = close + 1 + (close[1] == '?');
		if (*rest && strchr("*+?{", *rest))
			continue;
		for (const char *from = open + 1; from <= close + (close[1] == '?');) {
			const char *to = from > close ? from : find_bare(from, "|)");
			auto_free char *branch = mem_printf("%.*s%.*s%s", (int)(open - text), text,
							    (int)(to - from), from, rest);

			*room -= !!*room;
			expand(branch, branches, room);
			from = to + 1;
		}
		return;
	}
	strings_add(branches, text);
}

static bool is_cheap(const char *text)
{
	uint64_t copies = strlen(text), count;

	for (const char *at = text; *at && copies <= COPIES_MAX; at = skip_atom(at)) {
		struct cursor bounds = cursor_of_text(at + 1);

		if (*at == '\\' && (isdigit((uint8_t)at[1]) || strchr("bB<>`'", at[1])))
			return false;
		copies *= *at == '+' ? 2 : 1;
		if (*at != '{')
			continue;
		count = 1;
		while (cursor_decimal(&bounds, UINT32_MAX, &count) || cursor_accept(&bounds, ","))
			continue;
		copies *= count + 1;
	}
	return copies <= COPIES_MAX;
}

/* An alternative, as a head of any form, then bytes that stand for themselves, then perhaps $. */
struct parts {
	struct cursor head;
	char tail[TEXT_SIZE_MAX + 1]; /* with ? for a dot that was not escaped */
	bool ends;
};

static void split(const char *text, bool any_case, struct parts *parts)
{
	size_t size = 0;

	*parts = (struct parts){ cursor_of(text, 0) };
	for (const char *at = text, *next; *at; at = next) {
		char byte = any_case ? (char)tolower((uint8_t)*at) : *at;

		next = skip_atom(at);
		if (*at == '$' && !*next) {
			parts->ends = true;
		} else if ((*at == '\\' && (at[1] == '.' || at[1] == '-')) ||
			   strncmp(at, "[.]", 3) == 0) {
			parts->tail[size++] = at[1];
		} else if (ascii_is_name_byte((uint8_t)byte) && !isupper((uint8_t)byte)) {
			parts->tail[size++] = byte == '.' ? '?' : byte;
		} else {
			size = 0;
			parts->head.size = (size_t)(next - text);
		}
	}
	parts->tail[*find_bare(text, "|") ? 0 : size] = '\0';
}

/* Adds the name that the alternative spells as a class. True if that is all that it matches. */
static bool hold_name(struct squid_config *config, struct squid_acl *acl, struct import_place place,
		      const struct parts *parts)
{
	auto_free char *name = mem_strdup(parts->tail);
	bool exact = acl->kind == SQUID_NAME_REGEX && parts->ends && !strchr(name, '?');
	bool itself = cursor_is(parts->head, "^") && name[0] != '.';
	struct cursor head = parts->head;
	bool below;

	cursor_accept(&head, "^");
	below = name[0] == '.' &&
		(!parts->head.size || cursor_is(head, ".*") || cursor_is(head, ".+"));
	for (char *at = name; (at = strchr(at, '?'));)
		*at = '.';
	exact &= itself || below;
	return (exact || strchr(name + !!*name, '.')) &&
	       squid_hold_name(config, place, cursor_of_text(name + (name[0] == '.')),
			       (struct squid_holder){ acl, exact && itself, exact && below }) &&
	       exact;
}

static void add_branch(struct squid_config *config, struct squid_acl *acl,
		       const struct squid_value *value, const char *text)
{
	struct squid_regex regex = { 0 };
	struct parts parts = { 0 };
	bool fits = strlen(text) <= TEXT_SIZE_MAX;

	if (fits)
		split(text, value->any_case, &parts);
	if (hold_name(config, acl, value->place, &parts))
		return;
	if (strncmp(text, "^.*", 3) == 0 && !strchr("*+?{", text[3]))
		text += 3;
	regex.text = mem_strdup(text);
	regex.tail = mem_strdup(parts.ends ? parts.tail : "");
	if (fits && is_cheap(text) && config->regex_count++ < COMPILED_MAX) {
		regex.compiled = mem_alloc(sizeof(*regex.compiled));
		if (regcomp(regex.compiled, text,
			    REG_EXTENDED | REG_NOSUB | (value->any_case ? REG_ICASE : 0)) != 0)
			free(take_pointer(&regex.compiled));
	}
	acl->regexes = mem_grow(acl->regexes, acl->regex_count, sizeof(*acl->regexes));
	acl->regexes[acl->regex_count++] = regex;
}

void squid_regex_add(struct squid_config *config, struct squid_acl *acl,
		     const struct squid_value *value)
{
	auto_with(strings_free) struct strings branches = { 0 };
	size_t room = strlen(value->text) <= TEXT_SIZE_MAX && config->regex_count < COMPILED_MAX
			      ? BRANCHES_MAX
			      : 0;

	expand(value->text, &branches, &room);
	for (size_t i = 0; i < branches.count; i++)
		add_branch(config, acl, value, branches.items[i]);
}

static bool runs(const struct squid_regex *regex, int flags, const char *before, const char *name,
		 const char *after)
{
	auto_free char *text = mem_printf("%s%s%s", before, name, after);

	return regex->compiled && regexec(regex->compiled, text, 0, NULL, flags) == 0;
}

static bool tails_differ(const char *tail, const char *name)
{
	size_t in_tail = strlen(tail), in_name = strlen(name);

	for (; in_tail && in_name; in_tail--, in_name--)
		if (tail[in_tail - 1] != '?' && tail[in_tail - 1] != name[in_name - 1])
			return true;
	return in_tail && !strchr("?.", tail[in_tail - 1]);
}

/* Whether it matches only text that is all digits, a to f and punctuation, as addresses are. */
static bool is_for_addresses(const char *text)
{
	if (text[0] != '^' || *find_bare(text, "|"))
		return false;
	if (strncmp(text, "^\\[", 3) == 0 && !(text[3] && strchr("?*{", text[3])))
		return true;
	for (const char *at = text; *at; at = skip_atom(at))
		if (*at == '.' || strncmp(at, "[^", 2) == 0)
			return false;
	return strspn(text, "^$0123456789abcdefABCDEFxX[]{}()+*?|,:.\\-") == strlen(text) &&
	       !strstr(text, "-x") && !strstr(text, "-X") &&
	       cursor_ends_with(cursor_of_text(text), "$") &&
	       !cursor_ends_with(cursor_of_text(text), "\\$");
}

enum truth squid_regex_on_host(const struct squid_regex *regex, const struct pattern *hosts)
{
	const char *name = hosts->name.text, *last = strrchr(name, '.');

	if (hosts->kind == PATTERN_RANGE)
		return strpbrk(regex->tail, "ghijklmnopqrstuvwxyz") ? NO : MAYBE;
	if (hosts->kind == PATTERN_EXACT)
		return !regex->compiled ? MAYBE : runs(regex, 0, "", name, "") ? YES : NO;
	if (*name ? runs(regex, REG_NOTBOL, ".", name, "")
		  : runs(regex, REG_NOTBOL | REG_NOTEOL, "", "", "") || !strcmp(regex->text, "."))
		return YES;
	if (*name && tails_differ(regex->tail, name))
		return NO;
	/* A name's last label is not numeric. */
	if (is_for_addresses(regex->text) && (!strpbrk(regex->text, "abcdefABCDEFxX") ||
					      strpbrk(last ? last : name, "ghijklmnopqrstuvwyz")))
		return NO;
	return MAYBE;
}

/* A tunnel's URL is HOST:PORT. Any other has a path, which could hold anything. */
enum truth squid_regex_on_url(const struct squid_regex *regex, const struct pattern *hosts,
			      bool tunnel)
{
	const char *slash = find_bare(regex->text, "/"), *name = hosts->name.text;
	bool exact = hosts->kind == PATTERN_EXACT;

	if (*name && runs(regex, REG_NOTBOL | REG_NOTEOL, exact ? "" : ".", name, ""))
		return YES;
	if (!tunnel)
		return MAYBE;
	if (*slash && !(slash[1] && strchr("?*{", slash[1])) && !*find_bare(regex->text, "|"))
		return NO;
	if (strpbrk(regex->text, "0123456789[:") || !regex->compiled)
		return MAYBE;
	if (exact)
		return runs(regex, 0, "", name, ":443") ? YES : NO;
	return *regex->tail && !strchr(".?", strchr(regex->tail, '\0')[-1]) ? NO : MAYBE;
}
