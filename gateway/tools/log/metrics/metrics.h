/*
 * Counts records for Prometheus. The counters only rise, and every series is there from the start:
 * a label takes its values from a list of ours, so no log can add one.
 */
#pragma once

#include "gateway/tools/log/read/read.h"

/* Running tasks whose open flows' bytes are counted. Those of any more count as they close. */
#define METRICS_TASKS_MAX 65536

struct metrics;

struct metrics *metrics_new(void);
void metrics_free(struct metrics *metrics);

/* Must be shown each record once, and each task's in order. */
void metrics_add(struct metrics *metrics, const struct parsed_record *record);

/* Appends the text format, version 0.0.4. `tally` is the reader's, and may be NULL. */
void metrics_print(const struct metrics *metrics, const struct log_tally *tally,
		   struct buffer *out);
