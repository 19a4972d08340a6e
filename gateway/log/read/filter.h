/*
 * Chooses records. The values of one criterion are alternatives, but for labels, which must all
 * hold. Zeroed chooses all.
 */
#pragma once

#include "base/ip.h"
#include "base/memory.h"
#include "gateway/log/read/entry.h"
#include "gateway/log/read/map.h"

/* What a task's `start` and `policy` records have said so far. */
struct filter_task {
	const char *key; /* its task_id */
	json_t *labels, *node; /* may be NULL */
	bool chosen;
};

struct filter {
	struct strings tasks, labels, hosts, events, verdicts, reasons;
	struct ip_range *ranges;
	size_t range_count;
	int64_t since, until;
	bool has_until;
	struct map known;
	struct filter_task *task; /* of the record last shown to filter_match() */
};

/* `criterion` is an option's name without its dashes: "task", "since". */
must_check int filter_add(struct filter *filter, const char *criterion, const char *value,
			  struct error *err);

/* Must be shown every record, since labels come from earlier ones. */
bool filter_match(struct filter *filter, const struct entry *entry);

void filter_free(struct filter *filter);
