/* One self-contained HTML page on a set of logs, of bounded size however long they are. */
#pragma once

#include "gateway/tools/log/report/sample.h"
#include "gateway/tools/log/report/summary.h"

/* Set up the summary as its header says, and zero the rest. */
struct report {
	struct summary summary; /* first, so that a report is a context for its reader too */
	struct sample sample;
	struct map policies, uses;
	struct strings filters; /* as they were typed */
};

/* A struct log_reader's on_entry. */
void report_entry(void *report, const struct parsed_record *record);

/* All that the page shows. Call it once, after summary_finish(). */
must_check json_t *report_json(struct report *report, const struct log_tally *tally);

/* The page around `data`. `fallback` is text for a viewer that runs no script. */
void report_print_page(FILE *out, const json_t *data, const char *fallback);

void report_free(struct report *report);
