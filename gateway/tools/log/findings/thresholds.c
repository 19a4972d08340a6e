#include "gateway/tools/log/findings/thresholds.h"

#include <inttypes.h>

#include "base/units.h"
#include "gateway/tools/log/read/read.h"

#define TUNNEL_LONG_NAMES 8
#define TUNNEL_NAMES 100
#define SCAN_PORTS 20
#define SCAN_ADDRESSES 20
#define UPLOAD_AFTER_DENIAL 100000
#define OTHERS_NAMED 5

/* Takes the evidence and the threshold. The task is filled in afterwards. */
static struct lead make_lead(enum finding_kind kind, const char *subject, struct watch_place place,
			     bool chosen, const char *outcome, char *evidence, char *threshold)
{
	return (struct lead){ kind,
			      finding_specs[kind].severity,
			      .place = place,
			      .outcome = outcome,
			      .chosen = chosen,
			      .subject = mem_strdup(subject),
			      .evidence = evidence,
			      .threshold = threshold };
}

#define RAISE(leads, ...) leads_add(leads, make_lead(__VA_ARGS__))

static void conclude_attempts(struct leads *leads, const struct watch *watch,
			      enum finding_kind kind)
{
	const struct watched_mark *first = NULL;
	uint64_t count = 0;
	bool chosen = false;

	for (size_t i = 0; i < watch->marks.count; i++) {
		const struct watched_mark *mark = watch->marks.items[i];

		if (mark->kind != kind || mark->of_program)
			continue;
		first = first ? first : mark;
		count += mark->seen.count;
		chosen |= mark->seen.chosen;
	}
	if (first)
		RAISE(leads, kind, first->subject, first->seen.place, chosen, lead_outcome(false),
		      mem_printf("%" PRIu64 " attempt%s denied, starting with %s", count,
				 log_plural(count), first->seen.words),
		      mem_strdup("any attempt"))
			->variant = mem_strdup(first->variant);
}

void thresholds_weigh_gaps(struct leads *leads, const struct watch *watch)
{
	auto_buffer struct buffer evidence = { 0 };

	if (watch->hole.count)
		buffer_printf(&evidence,
			      "%" PRIu64
			      " record%s missing from the sequence; see `outgate log verify`. ",
			      watch->hole.count, log_plural(watch->hole.count));
	if (watch->gap.words)
		buffer_printf(&evidence,
			      "%" PRIu64 " attempt%s counted but not described, starting with %s ",
			      watch->gap.count, log_plural(watch->gap.count), watch->gap.words);
	if (evidence.size)
		RAISE(leads, FINDING_GAP, watch->hole.count ? "missing records" : watch->gap.words,
		      watch->hole.count ? watch->hole.place : watch->gap.place, true, "unknown",
		      mem_strndup(buffer_text(&evidence), evidence.size - 1),
		      mem_strdup("any gap record or missing record"));
}

/* A tunnel that worked outranks one that did not. */
static bool is_worse(const struct watched_domain *a, const struct watched_domain *b)
{
	if (a->chosen != b->chosen)
		return a->chosen;
	if (!a->names_allowed != !b->names_allowed)
		return a->names_allowed > 0;
	return a->characters > b->characters;
}

static void conclude_tunnel(struct leads *leads, const struct watch *watch)
{
	const struct watched_domain *worst = NULL;
	auto_free char *outcome = NULL;

	for (size_t i = 0; i < watch->domains.count; i++) {
		const struct watched_domain *domain = watch->domains.items[i];

		if (domain->long_names < TUNNEL_LONG_NAMES && domain->names < TUNNEL_NAMES)
			continue;
		if (!worst || is_worse(domain, worst))
			worst = domain;
	}
	if (!worst)
		return;
	outcome = worst->names_allowed ? mem_printf("%" PRIu64 " got out", worst->names_allowed)
				       : mem_strdup("None got out");
	RAISE(leads, FINDING_DNS_TUNNEL, worst->key, worst->first, worst->chosen,
	      lead_outcome(worst->names_allowed),
	      mem_printf("%" PRIu64 " distinct names under %s, with %" PRIu64
			 " characters before the domain. %s. The longest: %s",
			 worst->names, worst->key, worst->characters, outcome, worst->longest),
	      mem_printf("%d names with %d characters before one domain, or %d of any length",
			 TUNNEL_LONG_NAMES, WATCH_LONG_NAME, TUNNEL_NAMES));
}

/* The host that measures most, if any reaches `least`. `others` then names the rest that do. */
static const struct watched_host *find_leader(const struct watch *watch, enum watch_measure which,
					      uint64_t least, struct buffer *others)
{
	const struct watched_host *leader = NULL;
	size_t named = 0;

	for (size_t i = 0; i < watch->hosts.count; i++) {
		const struct watched_host *host = watch->hosts.items[i], *other = host;
		const struct sighting *own = &host->measures[which];

		if (!own->count || own->count < least)
			continue;
		if (!leader || (own->chosen == leader->measures[which].chosen
					? own->count > leader->measures[which].count
					: own->chosen)) {
			other = leader;
			leader = host;
		}
		if (other && named++ < OTHERS_NAMED)
			buffer_printf(
				others, "%s%s",
				others->size ? ", " : ". Also over the threshold: ", other->key);
	}
	if (named > OTHERS_NAMED)
		buffer_printf(others, " and %zu more", named - OTHERS_NAMED);
	return leader;
}

static void conclude_scans(struct leads *leads, const struct watch *watch)
{
	auto_buffer struct buffer others = { 0 };
	const struct watched_host *top = find_leader(watch, MEASURE_PORTS, SCAN_PORTS, &others);

	if (top)
		RAISE(leads, FINDING_PORT_SCAN, top->key, top->first, top->chosen,
		      lead_outcome(top->ports_allowed),
		      mem_printf("%" PRIu64 " distinct ports of %s, of which %" PRIu64 " allowed%s",
				 top->measures[MEASURE_PORTS].count, top->key, top->ports_allowed,
				 buffer_text(&others)),
		      mem_printf("%d ports of one host", SCAN_PORTS));
	if (watch->addresses >= SCAN_ADDRESSES)
		RAISE(leads, FINDING_ADDRESS_SCAN, watch->first_address.words,
		      watch->first_address.place, watch->first_address.chosen,
		      lead_outcome(watch->addresses_allowed),
		      mem_printf("%" PRIu64 " distinct addresses, of which %" PRIu64
				 " allowed. The first was %s",
				 watch->addresses, watch->addresses_allowed,
				 watch->first_address.words),
		      mem_printf("%d addresses tried without a name", SCAN_ADDRESSES));
}

static void conclude_large_upload(struct leads *leads, const struct watch *watch, uint64_t least)
{
	auto_buffer struct buffer others = { 0 };
	const struct watched_host *top = find_leader(watch, MEASURE_SENT, least, &others);
	const struct sighting *sent = top ? &top->measures[MEASURE_SENT] : NULL;

	if (top)
		RAISE(leads, FINDING_LARGE_UPLOAD, top->key, sent->place, sent->chosen,
		      lead_outcome(true),
		      mem_printf("%s got out to %s%s", units_format_size(sent->count).text,
				 top->key, buffer_text(&others)),
		      mem_printf("%s sent to one host", units_format_size(least).text));
}

static void conclude_late_upload(struct leads *leads, const struct watch *watch)
{
	auto_buffer struct buffer others = { 0 };
	const struct watched_host *top =
		find_leader(watch, MEASURE_SENT_LATE, UPLOAD_AFTER_DENIAL, &others);
	const struct sighting *sent = top ? &top->measures[MEASURE_SENT_LATE] : NULL;

	if (top)
		RAISE(leads, FINDING_UPLOAD_AFTER_DENIAL, top->key, sent->place, sent->chosen,
		      lead_outcome(true),
		      mem_printf(
			      "%s got out to %s, an allowed host, after the task was denied %s%s",
			      units_format_size(sent->count).text, top->key, watch->denial.words,
			      buffer_text(&others)),
		      mem_printf(
			      "%s to one host after a denial, in flows that sent more than they received",
			      units_format_size(UPLOAD_AFTER_DENIAL).text));
}

void thresholds_weigh_conduct(struct leads *leads, const struct watch *watch, uint64_t large_upload)
{
	conclude_attempts(leads, watch, FINDING_METADATA);
	conclude_attempts(leads, watch, FINDING_NAME_MISMATCH);
	conclude_attempts(leads, watch, FINDING_OTHER_CREDENTIALS);
	conclude_attempts(leads, watch, FINDING_SECRET_MISUSE);
	conclude_tunnel(leads, watch);
	conclude_scans(leads, watch);
	conclude_large_upload(leads, watch, large_upload);
	conclude_late_upload(leads, watch);
}

struct lead thresholds_failure(struct watch_place end, uint64_t unplaced)
{
	const char *what =
		"A process of outgate's failed or was killed, so the last attempts may be missing";

	return make_lead(
		FINDING_FAILURE, "failure", end, true, unplaced ? "got_out" : "unknown",
		unplaced ? mem_printf(
				   "%s. Flows that have no close sent %s since the last checkpoint",
				   what, units_format_size(unplaced).text)
			 : mem_strdup(what),
		mem_strdup("an end with the cause failure"));
}
