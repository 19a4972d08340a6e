#include "gateway/worker/log/allowance.h"

#include <libpsl.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "base/set.h"

#define DEPTH_MAX 4
#define PORT_RANGE 1024

/* Places are found by their parent, field and text. */
struct place {
	struct place *parent;
	const char *field; /* that names it in a gap; NULL for ports */
	const char *text; /* points just behind this structure */
	TAILQ_ENTRY(place) link;
	unsigned int depth, branches, spent;
	uint64_t flooded;
	uint16_t low_port, high_port; /* of what was flooded; 0 if any of it had none */
};

/* For one reason and event. */
struct allowance {
	enum reason reason;
	const char *event;
	struct place shared;
	struct set index;
	TAILQ_HEAD(, place) places; /* the next to be refilled first */
	size_t count, breadth[DEPTH_MAX + 1];
};

struct allowances {
	struct allowance **items;
	size_t count;
};

/* The places around a destination, widest first. */
struct way {
	size_t count;
	struct {
		const char *field;
		char text[NAME_SIZE_MAX + 1];
	} steps[DEPTH_MAX];
};

struct allowances *allowance_new(void)
{
	return mem_alloc(sizeof(struct allowances));
}

static struct allowance *get_allowance(struct allowances *all, enum reason reason,
				       const char *event)
{
	struct allowance *allowance;

	for (size_t i = 0; i < all->count; i++)
		if (all->items[i]->reason == reason && strcmp(all->items[i]->event, event) == 0)
			return all->items[i];
	allowance = mem_alloc(sizeof(*allowance));
	*allowance = (struct allowance){ reason, event };
	TAILQ_INIT(&allowance->places);
	all->items = mem_grow(all->items, all->count, sizeof(struct allowance *));
	return all->items[all->count++] = allowance;
}

static void add_step(struct way *way, const char *field, const char *text)
{
	way->steps[way->count].field = field;
	snprintf(way->steps[way->count++].text, sizeof(way->steps->text), "%s", text);
}

static void add_ports(struct way *way, unsigned int first)
{
	snprintf(way->steps[way->count].text, sizeof(way->steps->text), ":%u", first);
	way->steps[way->count++].field = NULL;
}

/* The public suffix, the registrable domain, and the name one label below that. */
static void add_domains(struct way *way, const char *name)
{
	const char *domain = psl_unregistrable_domain(psl_builtin(), name);

	add_step(way, "domain", domain ? domain : name);
	while (domain && domain > name && way->count < DEPTH_MAX - 1) {
		const char *dot = memrchr(name, '.', (size_t)(domain - 1 - name));

		domain = dot ? dot + 1 : name;
		add_step(way, "domain", domain);
	}
}

static void add_networks(struct way *way, const struct ip *address)
{
	struct ip_range wide = ip_range_of(address, address->family == AF_INET ? 16 : 32);
	struct ip_range narrow = ip_range_of(address, address->family == AF_INET ? 24 : 64);

	add_step(way, "network", ip_format_range(&wide).text);
	add_step(way, "network", ip_format_range(&narrow).text);
	add_step(way, "address", ip_format(address).text);
}

static int compare(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	if (a->parent != b->parent)
		return (uintptr_t)a->parent < (uintptr_t)b->parent ? -1 : 1;
	return strcmp(a->text, b->text);
}

/* NULL if it is new, and there is no room for it. Ports under the root have room of their own. */
static struct place *get_place(struct allowance *allowance, const struct place *key)
{
	struct place *place = set_find(&allowance->index, key, compare);
	bool is_range = !key->field && key->depth == 1;

	if (place)
		return place;
	if (!is_range && (key->parent->branches >= ALLOWANCE_BRANCHES ||
			  allowance->breadth[key->depth] >= ALLOWANCE_BREADTH))
		return NULL;
	place = mem_alloc(sizeof(*place) + strlen(key->text) + 1);
	*place = *key;
	place->text = memcpy(place + 1, key->text, strlen(key->text) + 1);
	place->parent->branches++;
	allowance->breadth[place->depth]++;
	allowance->count++;
	set_add(&allowance->index, place, compare);
	TAILQ_INSERT_TAIL(&allowance->places, place, link);
	return place;
}

/* Takes a line from the first place on the way that has one. Otherwise *last is the narrowest. */
static bool take_reserve(struct allowance *allowance, const struct way *way, struct place **last)
{
	*last = &allowance->shared;
	for (unsigned int i = 0; i < way->count; i++) {
		const struct place key = { *last, way->steps[i].field, way->steps[i].text,
					   .depth = i + 1 };
		struct place *place = get_place(allowance, &key);

		if (!place)
			return false;
		if (place->spent < ALLOWANCE_RESERVE) {
			place->spent++;
			return true;
		}
		*last = place;
	}
	return false;
}

static void add_flood(struct place *place, uint64_t attempts, uint16_t low, uint16_t high)
{
	place->low_port = place->flooded ? MIN(place->low_port, low) : low;
	place->high_port = place->flooded ? MAX(place->high_port, high) : high;
	place->flooded += attempts;
}

bool allowance_take(struct allowances *all, enum reason reason, const char *event,
		    const struct destination *to, uint64_t attempts)
{
	struct allowance *allowance = get_allowance(all, reason, event);
	struct way by_host, by_port;
	struct place *host, *port;

	if (allowance->shared.spent < ALLOWANCE_SHARED) {
		allowance->shared.spent++;
		return true;
	}
	by_host.count = by_port.count = 0;
	if (to->name.size)
		add_domains(&by_host, to->name.text);
	else if (to->address.family)
		add_networks(&by_host, &to->address);
	if (to->port) {
		add_ports(&by_host, to->port / PORT_RANGE * PORT_RANGE);
		add_ports(&by_port, to->port / PORT_RANGE * PORT_RANGE);
		add_ports(&by_port, to->port);
	}
	if (take_reserve(allowance, &by_host, &host) || take_reserve(allowance, &by_port, &port))
		return true;
	add_flood(host, attempts, to->port, to->port);
	return false;
}

/* Moves the counts at this depth up by one, and returns how many places then have one. */
static size_t merge_floods(struct allowance *allowance, unsigned int depth)
{
	struct place *place;
	size_t count = 0;

	TAILQ_FOREACH(place, &allowance->places, link) {
		if (place->depth != depth || !place->flooded)
			continue;
		add_flood(place->parent, place->flooded, place->low_port, place->high_port);
		place->flooded = 0;
	}
	TAILQ_FOREACH(place, &allowance->places, link)
		count += place->flooded > 0;
	return count + (allowance->shared.flooded > 0);
}

static void report_place(const struct allowance *allowance, struct place *place,
			 allowance_reporter *report, void *context)
{
	const struct place *named = place->field || !place->parent ? place : place->parent;
	auto_record struct record where = { 0 };
	char ports[sizeof("65535-65535")];

	if (!place->flooded)
		return;
	record_text(&where, "attempted", allowance->event);
	record_text(&where, named->field, named->text);
	snprintf(ports, sizeof(ports), "%u-%u", place->low_port, place->high_port);
	if (place->low_port == place->high_port)
		*strchrnul(ports, '-') = '\0';
	record_text(&where, "ports", place->low_port ? ports : NULL);
	report(context, place->flooded, allowance->reason, &where);
	place->flooded = 0;
}

void allowance_report(struct allowances *all, allowance_reporter *report, void *context)
{
	for (size_t i = 0; i < all->count; i++) {
		struct allowance *allowance = all->items[i];
		struct place *place;

		for (unsigned int depth = DEPTH_MAX + 1;
		     merge_floods(allowance, depth) > ALLOWANCE_GAPS;)
			depth--;
		TAILQ_FOREACH(place, &allowance->places, link)
			report_place(allowance, place, report, context);
		report_place(allowance, &allowance->shared, report, context);
	}
}

static void forget(struct allowance *allowance, struct place *place)
{
	set_remove(&allowance->index, place, compare);
	place->parent->branches--;
	allowance->breadth[place->depth]--;
	allowance->count--;
	free(place);
}

/* The places take turns, a line each. One that is whole again is forgotten. */
static void refill(struct allowance *allowance)
{
	unsigned int lines = ALLOWANCE_RATE;

	for (size_t left = allowance->count; left && lines > ALLOWANCE_RATE / 2; left--) {
		struct place *place = TAILQ_FIRST(&allowance->places);

		TAILQ_REMOVE(&allowance->places, place, link);
		if (place->spent) {
			place->spent--;
			lines--;
		}
		if (place->spent || place->branches || place->flooded)
			TAILQ_INSERT_TAIL(&allowance->places, place, link);
		else
			forget(allowance, place);
	}
	allowance->shared.spent -= MIN(allowance->shared.spent, lines);
}

bool allowance_refill(struct allowances *all)
{
	bool busy = false;

	for (size_t i = 0; i < all->count; i++) {
		busy |= all->items[i]->shared.spent || all->items[i]->count;
		refill(all->items[i]);
	}
	return busy;
}
