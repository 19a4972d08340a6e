#include "policy/policy.h"
#include "policy/terms/address_class.h"
#include "policy/terms/words.h"

/* [2001:db8::]/32 becomes 2001:db8::/32. Brackets hold nothing but IPv6. */
static bool split_range(struct cursor text, struct ip *address, struct cursor *prefix)
{
	bool bracketed = cursor_accept(&text, "[");
	struct cursor inside = text;

	if (bracketed) {
		if (!cursor_until(&text, ']', &inside))
			return false;
		*prefix = text;
		return ip_parse(inside, address) && address->family == AF_INET6;
	}
	*prefix = cursor_until(&text, '/', &inside) ? cursor_of(text.data - 1, text.size + 1)
						    : cursor_of(NULL, 0);
	return ip_parse(inside, address);
}

static int parse_prefix(struct cursor text, const struct ip *address, struct pattern *pattern,
			struct error *err)
{
	uint64_t bits = ip_size(address) * 8, prefix = bits;

	if (text.size &&
	    (!cursor_accept(&text, "/") || !cursor_decimal(&text, bits, &prefix) || text.size))
		return error_set(err, "only a prefix length from /0 to /%d may follow %s",
				 (int)bits, ip_format(address).text);
	pattern->kind = PATTERN_RANGE;
	pattern->range = ip_range_of(address, (unsigned int)prefix);
	if (!ip_equal(&pattern->range.first, address))
		return error_set(err,
				 "%s has bits set beyond /%d; write the address alone, or %s for "
				 "the whole range",
				 ip_format(address).text, (int)prefix,
				 pattern_format(pattern).text);
	return 0;
}

static int parse_name(struct cursor text, struct pattern *pattern, struct error *err)
{
	struct cursor name = text;

	if (cursor_accept(&name, "*."))
		pattern->kind = PATTERN_BELOW;
	else if (cursor_accept(&name, "."))
		pattern->kind = PATTERN_TREE;
	if (words_hold(name, "*"))
		return error_set(
			err,
			"\"%.*s\": a * may only be the whole first label; write "
			"*.example.com for the names below one, or .example.com to include "
			"the name itself",
			WORD(text));
	if (name_parse_unicode(name, &pattern->name, err) < 0)
		return -1;
	if (pattern->kind == PATTERN_BELOW && pattern->name.size > NAME_SIZE_MAX - 2)
		return error_set(err, "no name fits below this one, as a name has at most %d bytes",
				 NAME_SIZE_MAX);
	return 0;
}

int pattern_parse(struct cursor text, struct pattern *pattern, struct error *err)
{
	struct cursor prefix;
	struct ip address;

	*pattern = (struct pattern){ .kind = PATTERN_EXACT };
	if (cursor_is(text, "*")) {
		pattern->kind = PATTERN_ANY;
		return 0;
	}
	if (split_range(text, &address, &prefix))
		return parse_prefix(prefix, &address, pattern, err);
	return parse_name(text, pattern, err);
}

static bool is_below(const struct name *name, const struct name *parent)
{
	const char *tail;

	if (name->size <= parent->size)
		return false;
	tail = name->text + name->size - parent->size;
	return tail[-1] == '.' && memcmp(tail, parent->text, parent->size) == 0;
}

static bool matches_name(const struct pattern *pattern, const struct name *name)
{
	bool itself = pattern->kind == PATTERN_EXACT || pattern->kind == PATTERN_TREE;
	bool below = pattern->kind == PATTERN_BELOW || pattern->kind == PATTERN_TREE;

	return pattern->kind == PATTERN_ANY || (itself && name_equal(name, &pattern->name)) ||
	       (below && is_below(name, &pattern->name));
}

bool pattern_matches(const struct pattern *pattern, const struct destination *destination)
{
	struct ip address;

	if (destination->name.size)
		return matches_name(pattern, &destination->name);
	address = address_unwrap(&destination->address);
	return pattern->kind == PATTERN_RANGE && ip_in_range(&address, &pattern->range);
}

bool pattern_covers(const struct pattern *outer, const struct pattern *inner)
{
	if (outer->kind == PATTERN_RANGE || inner->kind == PATTERN_RANGE)
		return outer->kind == inner->kind && ip_range_covers(&outer->range, &inner->range);
	if (outer->kind == PATTERN_ANY || inner->kind == PATTERN_ANY)
		return outer->kind == PATTERN_ANY;
	if (name_equal(&outer->name, &inner->name))
		return outer->kind == inner->kind || outer->kind == PATTERN_TREE;
	return matches_name(outer, &inner->name);
}

struct destination_text pattern_format(const struct pattern *pattern)
{
	static const char *const marks[] = {
		[PATTERN_EXACT] = "",
		[PATTERN_BELOW] = "*.",
		[PATTERN_TREE] = ".",
		[PATTERN_ANY] = "*",
	};
	const struct ip *first = &pattern->range.first;
	struct destination_text out;
	int size;

	if (pattern->kind != PATTERN_RANGE) {
		memcpy(stpcpy(out.text, marks[pattern->kind]), pattern->name.text,
		       pattern->name.size + 1U);
		return out;
	}
	size = snprintf(out.text, sizeof(out.text), first->family == AF_INET ? "%s" : "[%s]",
			ip_format(first).text);
	if (pattern->range.prefix < ip_size(first) * 8)
		snprintf(out.text + size, sizeof(out.text) - size, "/%u", pattern->range.prefix);
	return out;
}
