/*
 * Finds the rules that match a host, in a time that does not depend on how many there are: one
 * look-up in a hash table for each suffix of a name, or for each prefix length in use.
 */
#pragma once

#include "policy/statement.h"

struct index_slot {
	uint64_t hash;
	struct statement *first; /* of those with one name or range, in the order they were added */
};

struct index {
	struct index_slot *slots;
	size_t mask;
	uint8_t prefixes[2][129]; /* in use, longest first; for IPv4 and IPv6 */
	size_t prefix_counts[2];
};

/*
 * What is looked up: one host, or all that a pattern matches and no more specific one does. Its
 * shape is never PATTERN_TREE. `name` is borrowed.
 */
struct place {
	unsigned int shape;
	struct cursor name;
	struct ip_range range;
};

/* A pass over the rules that match a place, from the most specific pattern to the least. */
struct walk {
	const struct index *index;
	struct place place; /* the pattern now being visited */
	size_t prefixes_seen;
	const struct statement *pending;
	unsigned int level; /* changes with the pattern */
};

void index_build(struct index *index, struct statement *const *statements, size_t count);
void index_free(struct index *index);

struct walk index_walk(const struct index *index, const struct place *place);
/* NULL at the end. */
const struct statement *index_next(struct walk *walk);
/* Only those of one kind that hold on this port, at the policy's time. */
const struct statement *index_next_live(struct walk *walk, enum statement_kind kind,
					unsigned int port);

/* Whether a rule with the right name or range counts as a pattern of this shape. */
static inline bool index_has_shape(const struct statement *rule, unsigned int shape)
{
	return rule->shape == shape || rule->shape == PATTERN_TREE;
}

struct place place_of_address(const struct ip *address);
/* An address is unwrapped. */
struct place place_of_destination(const struct destination *destination);
/* Returns how many: `.x` is the two places `x` and `*.x`. */
size_t places_of_rule(const struct statement *rule, struct place places[2]);
struct destination_text place_format(const struct place *place);

static inline bool place_is_host(const struct place *place)
{
	return place->shape == PATTERN_EXACT && cursor_is(place->name, NAME_OF_HOST);
}
