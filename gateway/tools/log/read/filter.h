/*
 * Chooses records. The values of one criterion are alternatives, but for labels, which must all
 * hold. Zeroed chooses all.
 *
 * A record is chosen for what it is part of, and not only for its own fields: `close` and `resolve`
 * are allowed, a `gap` is denied, and a request has the address and the process of its flow.
 */
#pragma once

#include "base/ip.h"
#include "base/map.h"
#include "base/memory.h"
#include "gateway/tools/log/read/flows.h"
#include "gateway/tools/log/read/indicators.h"
#include "gateway/tools/log/read/parsed_record.h"

/* What a task's `start` and `policy` records have said so far. */
struct filter_task {
	const char *key; /* its task_id */
	json_t *labels, *node; /* may be NULL */
	bool named; /* by --task, or there is none */
	bool chosen; /* by its name and its labels */
	bool has_start;
	struct flows flows; /* those that are open, and wanted for what their `connect` said */
	uint64_t closed; /* the flow that its last record closed */
};

struct filter {
	struct strings tasks, labels, hosts, events, verdicts, reasons, processes, destinations;
	struct indicators indicators;
	struct ip_range *ranges;
	size_t range_count;
	int64_t since, until;
	bool has_until;
	uint64_t undecided; /* attempts in gaps that say too little to be chosen or not */
	uint64_t unnamed; /* flows and denials that lack only a process to be chosen or not */
	uint64_t straddling; /* in chosen records whose repeats reach outside the period */
	struct map known;
	struct filter_task *task; /* of the record last shown to filter_match() */
};

/* `criterion` is an option's name without its dashes: "task", "since". */
must_check int filter_add(struct filter *filter, const char *criterion, const char *value,
			  struct error *err);

/* Must be shown every record, since labels come from earlier ones. */
bool filter_match(struct filter *filter, const struct parsed_record *record);

/* The parts of filter_match(), for the task that it was last shown. */
bool filter_in_period(const struct filter *filter, int64_t first, int64_t last);
bool filter_has_event(const struct filter *filter, const struct parsed_record *record);
/* The verdict, the reason, the host, the address and the process. */
bool filter_has_facts(const struct filter *filter, const struct parsed_record *record);

/* Whether an object of labels has each that is wanted: KEY=VALUE, or KEY with any value. */
bool filter_has_labels(const struct strings *wanted, const json_t *labels);

/* The verdict that a record is chosen by, or NULL. */
const char *filter_verdict(const struct parsed_record *record);

/* Whether it can choose some of a task's records and not others. */
bool filter_divides_tasks(const struct filter *filter);

/* Adds a sentence for each thing that the log does not let it decide. */
void filter_caveats(const struct filter *filter, struct strings *caveats);

void filter_free(struct filter *filter);
