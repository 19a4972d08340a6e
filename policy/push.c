#include "policy/push.h"

#include "base/percent.h"
#include "policy/ruling.h"

static bool is_ref_byte(uint8_t byte)
{
	return byte > ' ' && byte != 0x7f && !strchr("~^:?*[\\", byte);
}

static bool begins_ref(struct cursor text)
{
	static const char *const banned[] = { "..", "//", "/.", "@{", ".lock/" };

	for (size_t i = 0; i < ARRAY_SIZE(banned); i++)
		if (cursor_find(text, banned[i]))
			return false;
	if (text.size > PUSH_REF_MAX || !cursor_accept(&text, "refs/"))
		return false;
	cursor_span(&text, is_ref_byte);
	return !text.size;
}

bool push_is_ref(struct cursor name)
{
	return begins_ref(name) && !cursor_ends_with(name, "/") && !cursor_ends_with(name, ".") &&
	       !cursor_ends_with(name, ".lock");
}

bool push_is_pattern(struct cursor pattern)
{
	return cursor_ends_with(pattern, "*")
		       ? begins_ref(cursor_of(pattern.data, pattern.size - 1))
		       : push_is_ref(pattern);
}

/* Anywhere in the path, since routers differ over what may follow. */
bool push_is_path(struct cursor path)
{
	static const char service[] = "git-receive-pack";
	uint8_t decoded[PATH_JUDGED_MAX];
	size_t size;

	if (path.size > sizeof(decoded))
		return true;
	size = percent_decode(path, PERCENT_FULLY, decoded);
	for (size_t at = 0; at + strlen(service) <= size; at++)
		if (cursor_is_nocase(cursor_of(decoded + at, strlen(service)), service))
			return true;
	return false;
}

static bool lists_push(const struct statement *tie, const struct judged_request *reading)
{
	return tie->push.count && ruling_lists_request(tie, reading) &&
	       !(tie->paths.count && path_is_ambiguous(reading->path));
}

/* The ties that list one reading. Finding them once keeps a push of many refs cheap. */
struct listing {
	const struct statement *ties[POLICY_SAME_HOST_MAX];
	size_t count;
};

/* Returns a rule that narrows pushes in this layer, or NULL. */
static const struct statement *list_ties(const struct policy *policy, const struct destination *to,
					 const struct judged_request *reading,
					 struct listing *listing)
{
	struct ruling ruling = ruling_for(policy, to);

	listing->count = 0;
	for (const struct statement *tie = ruling.allow; tie; tie = ruling_next_tie(&ruling, tie))
		if (lists_push(tie, reading))
			listing->ties[listing->count++] = tie;
	return listing->count ? listing->ties[0] : ruling_first_push(&ruling);
}

static const struct statement *find_tie(const struct listing *listing, const char *ref)
{
	for (size_t i = 0; i < listing->count; i++)
		if (path_any_covers(&listing->ties[i]->push, ref))
			return listing->ties[i];
	return NULL;
}

struct push_verdict push_judge(const struct judge *judge, const struct destination *to,
			       const struct judged_request *reading, const struct strings *refs)
{
	struct push_verdict verdict = { 0 };
	bool is_push = push_is_path(reading->path);
	struct listing listing;

	for (size_t layer = 0; is_push && layer <= judge->ceiling_count; layer++) {
		const struct statement *rule =
			list_ties(judge_policy_of(judge, layer), to, reading, &listing);

		verdict.narrowed |= rule != NULL;
		for (size_t i = 0; rule && refs && i < refs->count; i++) {
			const struct statement *tie = find_tie(&listing, refs->items[i]);

			if (!tie)
				return (struct push_verdict){ true,
							      layer ? REASON_CEILING
								    : REASON_REF_NOT_LISTED,
							      rule->origin, i };
			if (!layer && !i)
				verdict.rule = tie->origin;
		}
	}
	return verdict;
}

/* Two patterns share refs only if one covers the other, so each answer is some layer's pattern. */
void push_list_patterns(const struct judge *judge, const struct destination *to,
			const struct judged_request *reading, struct strings *patterns)
{
	struct listing listing;

	for (size_t layer = 0; layer <= judge->ceiling_count; layer++) {
		list_ties(judge_policy_of(judge, layer), to, reading, &listing);
		for (size_t i = 0; i < listing.count; i++) {
			const struct strings *own = &listing.ties[i]->push;

			for (char **each = own->items; *each; each++)
				if (!push_judge(judge, to, reading, &(struct strings){ each, 1 })
					     .reason &&
				    !path_any_covers(patterns, *each))
					strings_add(patterns, *each);
		}
	}
}
