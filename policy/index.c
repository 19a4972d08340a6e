#include "policy/index.h"

#include "policy/terms/address_class.h"

/* A range begins with its family, which is no byte of a name, so the two never collide. */
static struct cursor key_of_range(const struct ip_range *range)
{
	return cursor_of(range, sizeof(*range));
}

static struct cursor key_of_rule(const struct statement *rule)
{
	return rule->shape == PATTERN_RANGE ? key_of_range(&rule->range) : statement_name(rule);
}

/* FNV-1a. Keys come from the policy, so the sandbox cannot lengthen a run of slots. */
static uint64_t hash_key(struct cursor key)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < key.size; i++)
		hash = (hash ^ key.data[i]) * 0x100000001b3;
	return hash ^ hash >> 32;
}

/* The key's slot, or the empty one where it belongs. */
static struct index_slot *find_slot(const struct index *index, struct cursor key, uint64_t hash)
{
	for (size_t at = hash;; at++) {
		struct index_slot *slot = &index->slots[at & index->mask];

		if (!slot->first ||
		    (slot->hash == hash && cursor_equal(key_of_rule(slot->first), key)))
			return slot;
	}
}

static void insert(struct index *index, struct statement *rule)
{
	struct cursor key = key_of_rule(rule);
	uint64_t hash = hash_key(key);
	struct index_slot *slot = find_slot(index, key, hash);

	rule->next = slot->first;
	*slot = (struct index_slot){ hash, rule };
}

void index_build(struct index *index, struct statement *const *statements, size_t count)
{
	bool used[2][129] = { 0 };
	size_t size = 16;

	while (size < count * 2)
		size *= 2;
	*index = (struct index){ mem_alloc(size * sizeof(*index->slots)), size - 1 };
	while (count--) {
		struct statement *rule = statements[count];

		if (!statement_is_rule(rule))
			continue;
		insert(index, rule);
		if (rule->shape == PATTERN_RANGE)
			used[rule->range.first.family == AF_INET6][rule->range.prefix] = true;
	}
	for (size_t v6 = 0; v6 < 2; v6++)
		for (int prefix = 128; prefix >= 0; prefix--)
			if (used[v6][prefix])
				index->prefixes[v6][index->prefix_counts[v6]++] = (uint8_t)prefix;
}

void index_free(struct index *index)
{
	free(index->slots);
}

static void look_up(struct walk *walk)
{
	const struct place *place = &walk->place;
	struct cursor key =
		place->shape == PATTERN_RANGE ? key_of_range(&place->range) : place->name;

	walk->pending = find_slot(walk->index, key, hash_key(key))->first;
	walk->level++;
}

static bool widen_range(struct walk *walk)
{
	struct ip_range *range = &walk->place.range;
	size_t v6 = range->first.family == AF_INET6;

	while (walk->prefixes_seen < walk->index->prefix_counts[v6]) {
		uint8_t prefix = walk->index->prefixes[v6][walk->prefixes_seen++];

		if (prefix <= range->prefix) {
			*range = ip_range_of(&range->first, prefix);
			return true;
		}
	}
	return false;
}

/* a.b.c, then *.b.c, *.c and * */
static bool widen_name(struct place *place)
{
	struct cursor label;

	if (place->shape == PATTERN_ANY)
		return false;
	if (cursor_until(&place->name, '.', &label))
		place->shape = PATTERN_BELOW;
	else
		*place = (struct place){ .shape = PATTERN_ANY };
	return true;
}

struct walk index_walk(const struct index *index, const struct place *place)
{
	struct walk walk = { .index = index, .place = *place };

	if (place->shape != PATTERN_RANGE)
		look_up(&walk);
	return walk;
}

const struct statement *index_next(struct walk *walk)
{
	for (;;) {
		const struct statement *rule = walk->pending;

		if (rule) {
			walk->pending = rule->next;
			if (index_has_shape(rule, walk->place.shape))
				return rule;
			continue;
		}
		if (walk->place.shape == PATTERN_RANGE ? !widen_range(walk)
						       : !widen_name(&walk->place))
			return NULL;
		look_up(walk);
	}
}

const struct statement *index_next_live(struct walk *walk, enum statement_kind kind,
					unsigned int port)
{
	const struct statement *rule;

	do
		rule = index_next(walk);
	while (rule && (rule->kind != kind || rule->expired || !statement_has_port(rule, port)));
	return rule;
}

struct place place_of_address(const struct ip *address)
{
	return (struct place){
		.shape = PATTERN_RANGE,
		.range = { *address, (uint8_t)(ip_size(address) * 8) },
	};
}

struct place place_of_destination(const struct destination *destination)
{
	const struct name *name = &destination->name;
	struct ip address;

	if (name->size)
		return (struct place){ PATTERN_EXACT, cursor_of(name->text, name->size) };
	address = address_unwrap(&destination->address);
	return place_of_address(&address);
}

size_t places_of_rule(const struct statement *rule, struct place places[2])
{
	places[0] = places[1] = (struct place){ rule->shape, statement_name(rule), rule->range };
	if (rule->shape != PATTERN_TREE)
		return 1;
	places[0].shape = PATTERN_EXACT;
	places[1].shape = PATTERN_BELOW;
	return 2;
}

struct destination_text place_format(const struct place *place)
{
	struct pattern pattern = { .kind = place->shape, .range = place->range };

	if (place->name.size && !name_parse(place->name, &pattern.name))
		abort();
	return pattern_format(&pattern);
}
