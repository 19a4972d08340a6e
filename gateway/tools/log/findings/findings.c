#include "gateway/tools/log/findings/findings.h"

#include <inttypes.h>

#include "base/units.h"
#include "gateway/tools/log/read/read.h"

#define TUNNEL_LONG_NAMES 8
#define TUNNEL_NAMES 100
#define SCAN_PORTS 20
#define SCAN_ADDRESSES 20
#define UPLOAD_AFTER_DENIAL 100000
#define OTHERS_NAMED 5

const struct finding_spec finding_specs[FINDING_KIND_COUNT] = {
	[FINDING_METADATA] = { "metadata", "Tried to reach cloud metadata", "high" },
	[FINDING_UPLOAD_AFTER_DENIAL] = { "upload_after_denial", "Uploaded after a denial",
					  "high" },
	[FINDING_DNS_TUNNEL] = { "dns_tunnel", "Likely DNS tunnel", "high" },
	[FINDING_SECRET_MISUSE] = { "secret_misuse", "Aimed a secret at the wrong place", "high" },
	[FINDING_NAME_MISMATCH] = { "name_mismatch", "Named one host and asked for another",
				    "high" },
	[FINDING_PORT_SCAN] = { "port_scan", "Port scan", "medium" },
	[FINDING_ADDRESS_SCAN] = { "address_scan", "Address scan", "medium" },
	[FINDING_LARGE_UPLOAD] = { "large_upload", "Large upload", "medium" },
	[FINDING_GAP] = { "gap", "Gap in the record", "low" },
	[FINDING_MISSING_END] = { "missing_end", "No end record", "low" },
	[FINDING_FAILURE] = { "failure", "Ended by a failure", "medium" },
};

/* Takes both strings. The task is filled in afterwards. */
static struct finding *raise_finding(struct findings *findings, enum finding_kind kind,
				     struct watch_place place, const char *outcome, char *evidence,
				     char *threshold)
{
	findings->items = mem_grow(findings->items, findings->count, sizeof(*findings->items));
	findings->items[findings->count] =
		(struct finding){ kind, NULL, NULL, place, outcome, evidence, threshold };
	return &findings->items[findings->count++];
}

static const char *outcome_of(uint64_t allowed)
{
	return allowed ? "got_out" : "blocked";
}

static bool is_weighed(const struct watch *watch, bool chosen)
{
	return chosen || watch->weighs_all;
}

static void conclude_attempts(struct findings *findings, const struct watch *watch,
			      enum finding_kind kind, const struct sighting *seen)
{
	if (seen->count && is_weighed(watch, seen->chosen))
		raise_finding(findings, kind, seen->place, outcome_of(0),
			      mem_printf("%" PRIu64 " attempt%s denied, starting with %s",
					 seen->count, log_plural(seen->count), seen->words),
			      mem_strdup("any attempt"));
}

static void conclude_gap(struct findings *findings, const struct watch *watch)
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
		raise_finding(findings, FINDING_GAP,
			      watch->hole.count ? watch->hole.place : watch->gap.place, "unknown",
			      mem_strndup(buffer_text(&evidence), evidence.size - 1),
			      mem_strdup("any gap record or missing record"));
}

static void conclude_tunnel(struct findings *findings, const struct watch *watch)
{
	const struct watched_domain *worst = NULL;
	auto_free char *outcome = NULL;

	for (size_t i = 0; i < watch->domains.count; i++) {
		const struct watched_domain *domain = watch->domains.items[i];

		if (!is_weighed(watch, domain->chosen) ||
		    (domain->long_names < TUNNEL_LONG_NAMES && domain->names < TUNNEL_NAMES))
			continue;
		/* A tunnel that worked outranks one that did not. */
		if (!worst || (!domain->names_allowed == !worst->names_allowed
				       ? domain->characters > worst->characters
				       : domain->names_allowed > 0))
			worst = domain;
	}
	if (!worst)
		return;
	outcome = worst->names_allowed ? mem_printf("%" PRIu64 " got out", worst->names_allowed)
				       : mem_strdup("None got out");
	raise_finding(
		findings, FINDING_DNS_TUNNEL, worst->first, outcome_of(worst->names_allowed),
		mem_printf("%" PRIu64 " distinct names under %s, with %" PRIu64
			   " characters before the domain. %s. The longest: %s",
			   worst->names, worst->key, worst->characters, outcome, worst->longest),
		mem_printf("%d names with %d characters before one domain, or %d of any length",
			   TUNNEL_LONG_NAMES, WATCH_LONG_NAME, TUNNEL_NAMES));
}

static uint64_t measure_sent(const struct watch *watch, const struct watched_host *host)
{
	return is_weighed(watch, host->chosen_sent) ? host->sent : 0;
}

static uint64_t measure_sent_late(const struct watch *watch, const struct watched_host *host)
{
	return is_weighed(watch, host->chosen_late) ? host->sent_late : 0;
}

static uint64_t measure_ports(const struct watch *watch, const struct watched_host *host)
{
	return is_weighed(watch, host->chosen) ? host->ports : 0;
}

/* The host that measures most, if any reaches `least`. `others` then names the rest that do. */
static const struct watched_host *find_leader(const struct watch *watch,
					      uint64_t (*measure)(const struct watch *watch,
								  const struct watched_host *host),
					      uint64_t least, struct buffer *others)
{
	const struct watched_host *leader = NULL;
	size_t named = 0;

	for (size_t i = 0; i < watch->hosts.count; i++) {
		const struct watched_host *host = watch->hosts.items[i], *other = host;

		if (!measure(watch, host) || measure(watch, host) < least)
			continue;
		if (!leader || measure(watch, host) > measure(watch, leader)) {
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

static void conclude_scans(struct findings *findings, const struct watch *watch)
{
	auto_buffer struct buffer others = { 0 };
	const struct watched_host *top = find_leader(watch, measure_ports, SCAN_PORTS, &others);

	if (top)
		raise_finding(
			findings, FINDING_PORT_SCAN, top->first, outcome_of(top->ports_allowed),
			mem_printf("%" PRIu64 " distinct ports of %s, of which %" PRIu64
				   " allowed%s",
				   top->ports, top->key, top->ports_allowed, buffer_text(&others)),
			mem_printf("%d ports of one host", SCAN_PORTS));
	if (watch->addresses >= SCAN_ADDRESSES && is_weighed(watch, watch->first_address.chosen))
		raise_finding(findings, FINDING_ADDRESS_SCAN, watch->first_address.place,
			      outcome_of(watch->addresses_allowed),
			      mem_printf("%" PRIu64 " distinct addresses, of which %" PRIu64
					 " allowed. The first was %s",
					 watch->addresses, watch->addresses_allowed,
					 watch->first_address.words),
			      mem_printf("%d addresses tried without a name", SCAN_ADDRESSES));
}

static void conclude_large_upload(struct findings *findings, const struct watch *watch)
{
	auto_buffer struct buffer others = { 0 };
	const struct watched_host *top =
		find_leader(watch, measure_sent, findings->large_upload, &others);

	if (top)
		raise_finding(findings, FINDING_LARGE_UPLOAD, top->first_sent,
			      outcome_of(top->sent),
			      mem_printf("%s got out to %s%s", units_format_size(top->sent).text,
					 top->key, buffer_text(&others)),
			      mem_printf("%s sent to one host",
					 units_format_size(findings->large_upload).text));
}

static void conclude_late_upload(struct findings *findings, const struct watch *watch)
{
	auto_buffer struct buffer others = { 0 };
	const struct watched_host *top =
		find_leader(watch, measure_sent_late, UPLOAD_AFTER_DENIAL, &others);

	if (top)
		raise_finding(
			findings, FINDING_UPLOAD_AFTER_DENIAL, top->first_sent_late,
			outcome_of(top->sent_late),
			mem_printf(
				"%s got out to %s, an allowed host, after the task was denied %s%s",
				units_format_size(top->sent_late).text, top->key,
				watch->denial.words, buffer_text(&others)),
			mem_printf(
				"%s to one host after a denial, in flows that sent more than they received",
				units_format_size(UPLOAD_AFTER_DENIAL).text));
}

void findings_add(struct findings *findings, const struct watch *watch, const char *task,
		  const char *task_id)
{
	size_t first = findings->count;

	conclude_attempts(findings, watch, FINDING_METADATA, &watch->metadata);
	conclude_attempts(findings, watch, FINDING_NAME_MISMATCH, &watch->mismatch);
	conclude_attempts(findings, watch, FINDING_SECRET_MISUSE, &watch->misuse);
	conclude_tunnel(findings, watch);
	conclude_scans(findings, watch);
	conclude_large_upload(findings, watch);
	conclude_late_upload(findings, watch);
	conclude_gap(findings, watch);
	for (size_t i = first; i < findings->count; i++) {
		findings->items[i].task = task;
		findings->items[i].task_id = task_id;
	}
}

size_t findings_count_all(const struct findings *findings, const struct watch *watch)
{
	auto_with(findings_free) struct findings all = { .large_upload = findings->large_upload };
	struct watch whole = *watch;

	whole.weighs_all = true;
	findings_add(&all, &whole, NULL, NULL);
	return all.count;
}

void findings_add_missing_end(struct findings *findings, const char *task, const char *task_id,
			      struct watch_place last)
{
	struct finding *finding = raise_finding(
		findings, FINDING_MISSING_END, last, "unknown",
		mem_strdup(
			"The log stops here: the task was killed, or the file was cut. Flows that were "
			"open count as of the last checkpoint"),
		mem_strdup("a task that has no end and does not run"));

	finding->task = task;
	finding->task_id = task_id;
}

void findings_add_failure(struct findings *findings, const char *task, const char *task_id,
			  struct watch_place end, uint64_t unplaced)
{
	const char *what =
		"A process of outgate's failed or was killed, so the last attempts may be missing";
	struct finding *finding = raise_finding(
		findings, FINDING_FAILURE, end, unplaced ? "got_out" : "unknown",
		unplaced ? mem_printf(
				   "%s. Flows that have no close sent %s since the last checkpoint",
				   what, units_format_size(unplaced).text)
			 : mem_strdup(what),
		mem_strdup("an end with the cause failure"));

	finding->task = task;
	finding->task_id = task_id;
}

/* 0 for the gravest. */
static size_t rank_severity(enum finding_kind kind)
{
	size_t rank = 0;

	while (strcmp(finding_specs[rank].severity, finding_specs[kind].severity) != 0)
		rank++;
	return rank;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (rank_severity(a->kind) != rank_severity(b->kind) || a->place.time == b->place.time)
		return (int)a->kind - (int)b->kind;
	return a->place.time < b->place.time ? -1 : 1;
}

void findings_sort(struct findings *findings)
{
	if (findings->count)
		qsort(findings->items, findings->count, sizeof(*findings->items), compare_findings);
}

void findings_free(struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++) {
		free(findings->items[i].evidence);
		free(findings->items[i].threshold);
	}
	free(findings->items);
}
