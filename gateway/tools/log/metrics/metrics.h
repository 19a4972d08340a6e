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

/*
 * For a server, before the first record. Prometheus takes a counter that falls for one that began
 * anew at 0, and so all that the remaining logs hold for news. So each page is kept in a file in
 * `folder`, by the names of the `logs`, and the next server of those goes on from there.
 */
void metrics_resume(struct metrics *metrics, const char *folder, const struct strings *logs);

/*
 * Fills an empty buffer with the text format, version 0.0.4. `tally` is the reader's. The page is
 * whole even if this fails, which it does at most once: when a page cannot be kept.
 */
int metrics_print(struct metrics *metrics, const struct log_tally *tally, struct buffer *out,
		  struct error *err);
