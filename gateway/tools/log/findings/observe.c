/*
 * Names are gathered by zone: what is left of a name without the labels that look like data. So a
 * tunnel under t.example.com stands apart from a CDN under cdn.example.com. Names in zones that
 * have few are gathered by their domain, so that spreading a tunnel over many zones does not hide
 * it.
 */
#include "gateway/tools/log/findings/observe.h"

#include <libpsl.h>
#include <sys/param.h>

#include "base/ascii.h"
#include "base/memory.h"

#define DATA_LABEL 16
#define ZONE_NAMES_MIN 3
/* From here on a zone's names are one destination, if they are not connected to. */
#define ZONE_NAMES_MANY 8
#define TUNNEL_MEAN 12
#define TUNNEL_SHORT_MEAN 8
#define TUNNEL_SHORT_NAMES 16

#define RAPID_MS 4000
#define TRICKLE_FLOWS 8
#define TRICKLE_FLOWS_MANY 30
#define SCAN_MIN 4
/* Smaller differences between attempts are those of retries. */
#define ATTEMPTS_MIN 20
#define INVALID_NAMES "(invalid name)"

/* Hosts taken together. */
struct bundle {
	const char *key;
	const struct watched_host *first, *longest;
	uint64_t count, allowed, amount, largest, sent, flows;
	int64_t last_close;
	bool chosen;
};

struct zone {
	const char *key;
	uint64_t names;
	struct bundle looked_up, connected, uploads;
};

static void bundle_add(struct bundle *bundle, const struct watched_host *host, uint64_t amount)
{
	if (!bundle->count++)
		bundle->first = bundle->longest = host;
	if (strlen(host->key) > strlen(bundle->longest->key))
		bundle->longest = host;
	bundle->allowed += host->allowed;
	add_up(&bundle->amount, amount);
	bundle->largest = MAX(bundle->largest, amount);
	add_up(&bundle->sent, host->measures[MEASURE_SENT].count);
	add_up(&bundle->sent, host->pushing);
	bundle->flows += host->flows + host->open_flows;
	bundle->last_close = MAX(bundle->last_close, host->last_close);
	bundle->chosen |= host->chosen;
}

/* As it was bought: cloudfront.net, where the public suffix list would stop one label earlier. */
static const char *find_domain(const char *name)
{
	const char *dot = strrchr(name, '.'), *domain = NULL;

	while (dot && (!domain || psl_is_public_suffix2(psl_builtin(), domain, PSL_TYPE_ICANN))) {
		dot = memrchr(name, '.', (size_t)(dot - name));
		domain = dot ? dot + 1 : name;
	}
	return domain ? domain : name;
}

static bool looks_like_data(const char *label, size_t size)
{
	size_t digits = 0;

	for (size_t i = 0; i < size; i++)
		digits += ascii_is_digit((uint8_t)label[i]);
	return size >= DATA_LABEL || digits == size || digits >= 2;
}

/* NULL for a domain itself, and for an address. */
static const char *find_zone(const struct watched_host *host)
{
	const char *domain, *zone = NULL;

	if (!host->is_name)
		return host->domain ? INVALID_NAMES : NULL;
	domain = find_domain(host->key);
	for (const char *label = host->key, *dot; label < domain; label = dot + 1) {
		dot = strchr(label, '.');
		if (!zone || looks_like_data(label, (size_t)(dot - label)))
			zone = dot + 1;
	}
	return zone;
}

static struct observation *observe(struct fleet *fleet, struct profile *task,
				   enum finding_kind kind, const char *subject, const char *variant,
				   const char *zone, const struct bundle *bundle)
{
	struct observation *seen = fleet_add_observation(fleet, task, kind, subject, variant, zone);

	seen->place = bundle->first->first;
	seen->amount = MAX(bundle->amount, 1);
	seen->count = bundle->count;
	seen->more = bundle->allowed;
	seen->got_out = bundle->allowed > 0;
	seen->chosen = bundle->chosen;
	return seen;
}

static struct observation *observe_upload(struct fleet *fleet, struct profile *task,
					  const char *subject, const char *variant,
					  const char *zone, const struct bundle *bundle)
{
	const struct sighting *sent = &bundle->first->measures[MEASURE_SENT];
	struct observation *seen =
		observe(fleet, task, FINDING_LARGE_UPLOAD, subject, variant, zone, bundle);

	seen->place = sent->place.path ? sent->place : seen->place;
	seen->amount = MAX(seen->amount, OBSERVE_UPLOAD_MIN);
	seen->count = bundle->flows;
	seen->more = bundle->sent;
	seen->got_out = true;
	seen->last = bundle->last_close;
	seen->chosen = bundle->count > 1 || !sent->count ? bundle->chosen : sent->chosen;
	return seen;
}

static void observe_destination(struct fleet *fleet, struct profile *task, const char *subject,
				const char *zone, const struct bundle *bundle)
{
	const struct watched_host *host = bundle->first;
	const char *reason = host->connected ? NULL : reason_name(host->reason);
	struct observation *seen = observe(fleet, task, FINDING_NEW_DESTINATION, subject,
					   reason ? reason : "", zone, bundle);

	seen->amount = 1;
	seen->one_way = bundle->sent > MAX(host->received, 2 * OBSERVE_UPLOAD_MIN);
	seen->count = bundle->flows;
	seen->more = bundle->sent;
}

static void observe_host(struct fleet *fleet, struct profile *task, const struct watched_host *host,
			 const struct zone *zone)
{
	const char *zone_name = zone ? zone->key : NULL;
	uint64_t period_ms, beats = rhythm_beats(&host->rhythm, &period_ms);
	struct bundle alone = { 0 };
	struct observation *seen;

	bundle_add(&alone, host, host->pushed + host->pushing);
	if (host->connected || !zone || zone->looked_up.count < ZONE_NAMES_MANY)
		observe_destination(fleet, task, host->key, zone_name, &alone);
	if (alone.flows)
		observe_upload(fleet, task, host->key, "", zone_name, &alone);
	if (host->flows >= TRICKLE_FLOWS) {
		alone.amount = host->trickled;
		observe_upload(fleet, task, host->key, OBSERVE_TRICKLE, zone_name, &alone)->minor =
			host->flows < TRICKLE_FLOWS_MANY;
	}
	if (beats) {
		seen = observe(fleet, task, FINDING_BEACON, host->key,
			       period_ms < RAPID_MS ? OBSERVE_RAPID : "", zone_name, &alone);
		seen->amount = beats;
		seen->more = period_ms;
	}
	if (host->measures[MEASURE_PORTS].count >= SCAN_MIN) {
		seen = observe(fleet, task, FINDING_PORT_SCAN, "ports", "", NULL, &alone);
		seen->amount = host->measures[MEASURE_PORTS].count;
		seen->more = host->ports_allowed;
		seen->got_out = host->ports_allowed > 0;
		seen->words = mem_strdup(host->key);
	}
}

static bool could_be_tunnel(const struct bundle *names)
{
	if (names->count >= TUNNEL_SHORT_NAMES)
		return names->allowed || names->amount >= names->count * TUNNEL_SHORT_MEAN;
	return names->count >= ZONE_NAMES_MIN && names->amount >= names->count * TUNNEL_MEAN;
}

static void observe_zone(struct fleet *fleet, struct profile *task, const struct zone *zone)
{
	const struct bundle *names[] = { &zone->looked_up, &zone->connected };
	auto_free char *all = zone->names >= ZONE_NAMES_MIN ? mem_printf("*.%s", zone->key) : NULL;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (could_be_tunnel(names[i]))
			observe(fleet, task, FINDING_DNS_TUNNEL, zone->key,
				i ? OBSERVE_CONNECTED : "", NULL, names[i])
				->words = mem_strdup(names[i]->longest->key);
	if (zone->looked_up.count >= ZONE_NAMES_MANY)
		observe_destination(fleet, task, all, NULL, &zone->looked_up);
	if (zone->uploads.count >= ZONE_NAMES_MIN)
		observe_upload(fleet, task, all, "in all", NULL, &zone->uploads)->minor =
			zone->uploads.largest > zone->uploads.amount / 2;
}

/* Sets zones[i] to that of the watch's host i, where it has one. */
static void gather_zones(const struct watch *watch, struct map *all, struct zone **zones)
{
	for (size_t i = 0; i < watch->hosts.count; i++) {
		const char *name = find_zone(watch->hosts.items[i]);

		zones[i] = name ? map_get(all, name, sizeof(struct zone)) : NULL;
		if (name)
			zones[i]->names++;
	}
}

/* Returns the zone that took it. */
static struct zone *bundle_name(struct map *all, struct zone *zone, const struct watched_host *host)
{
	size_t size = strlen(host->key);

	if (zone->names < ZONE_NAMES_MIN && host->is_name &&
	    strcmp(zone->key, find_domain(host->key)) != 0) {
		zone = map_get(all, find_domain(host->key), sizeof(*zone));
		zone->names++;
	}
	bundle_add(host->connected ? &zone->connected : &zone->looked_up, host,
		   host->is_name ? size - strlen(zone->key) - 1 : size / 2);
	if (host->flows)
		bundle_add(&zone->uploads, host, host->pushed);
	return zone;
}

static void observe_scan(struct fleet *fleet, struct profile *task, enum finding_kind kind,
			 const char *subject, const struct bundle *targets)
{
	if (targets->count >= SCAN_MIN)
		observe(fleet, task, kind, subject, "", NULL, targets)->words =
			mem_strdup(targets->first->key);
}

static const char *const address_sorts[] = { "IPv6 addresses", "addresses by UDP or ICMP",
					     "private addresses", "IPv4 addresses" };

/* Clients that try IPv6 or QUIC first must not hide a scan, so each sort is counted apart. */
static size_t sort_address(const struct watched_host *host)
{
	if (strchr(host->key, ':'))
		return 0;
	if (host->reason == REASON_PROTOCOL_NOT_ALLOWED)
		return 1;
	return host->reason == REASON_PRIVATE_ADDRESS ? 2 : 3;
}

static void observe_hosts(struct fleet *fleet, struct profile *task, const struct map *hosts,
			  struct zone **zones, struct zone **takers)
{
	struct bundle addresses[ARRAY_SIZE(address_sorts)] = { 0 }, names = { 0 };

	for (size_t i = 0; i < hosts->count; i++) {
		const struct watched_host *host = hosts->items[i];

		if (!host->is_name && !host->is_address && !host->flows)
			continue;
		observe_host(fleet, task, host, zones[i]);
		if (host->is_address)
			bundle_add(&addresses[sort_address(host)], host, 1);
		else if (host->reason && !host->connected &&
			 !(takers[i] && takers[i]->looked_up.count >= ZONE_NAMES_MANY &&
			   could_be_tunnel(&takers[i]->looked_up)))
			bundle_add(&names, host, 1);
	}
	for (size_t i = 0; i < ARRAY_SIZE(address_sorts); i++)
		observe_scan(fleet, task, FINDING_ADDRESS_SCAN, address_sorts[i], &addresses[i]);
	observe_scan(fleet, task, FINDING_NAME_SCAN, "denied names", &names);
}

static void observe_marks(struct fleet *fleet, struct profile *task, const struct map *marks)
{
	uint64_t attempts[FINDING_KIND_COUNT] = { 0 };

	for (size_t i = 0; i < marks->count; i++) {
		const struct watched_mark *mark = marks->items[i];

		add_up(&attempts[mark->kind], mark->of_program ? 0 : mark->seen.count);
	}
	for (size_t i = 0; i < marks->count; i++) {
		const struct watched_mark *mark = marks->items[i];
		struct observation *seen = fleet_add_observation(
			fleet, task, mark->kind, mark->subject, mark->variant, NULL);

		seen->trait->of_program = mark->of_program;
		seen->place = mark->seen.place;
		seen->count = attempts[mark->kind];
		if (finding_is_attempt(mark->kind) && !mark->of_program)
			seen->amount = MAX(mark->seen.count, ATTEMPTS_MIN);
		seen->words = mem_strdup(mark->seen.words);
		seen->got_out = mark->got_out;
		seen->chosen = mark->seen.chosen;
	}
}

void observe_task(struct fleet *fleet, struct profile *profile)
{
	const struct watch *watch = profile->watch;
	auto_free struct zone **zones =
		mem_resize(NULL, 2 * watch->hosts.count + 1, sizeof(struct zone *));
	struct zone **takers = zones + watch->hosts.count;
	auto_with(map_free) struct map all = { 0 };

	gather_zones(watch, &all, zones);
	for (size_t i = 0; i < watch->hosts.count; i++) {
		struct watched_host *host = watch->hosts.items[i];

		takers[i] = zones[i] ? bundle_name(&all, zones[i], host) : NULL;
	}
	observe_hosts(fleet, profile, &watch->hosts, zones, takers);
	for (size_t i = 0; i < all.count; i++)
		observe_zone(fleet, profile, all.items[i]);
	observe_marks(fleet, profile, &watch->marks);
}
