/* One self-contained HTML page on a set of logs. */
#pragma once

#include "gateway/tools/log/report/row_index.h"
#include "gateway/tools/log/report/sample.h"
#include "gateway/tools/log/report/summary.h"

/* Set up the summary as its header says, and zero the rest. */
struct report {
	struct summary summary; /* first, so that a report is a context for its reader too */
	struct row_index index; /* for the page */
	struct sample sample; /* for --json */
	struct map policies, uses;
	struct strings filters; /* as they were typed */
};

/* A struct log_reader's on_entry. */
void report_entry(void *report, const struct parsed_record *record);

/* The summary's on_weighed, if the report is to be a page. */
void report_index(struct summary *summary, const struct parsed_record *record, bool matched,
		  const struct parsed_record *counted);

/* For --json, and for the page beside its index. Call one of them once, after summary_finish(). */
must_check json_t *report_json(struct report *report, const struct log_tally *tally);
must_check json_t *report_page_json(struct report *report, const struct log_tally *tally);

/* `fallback` is text for a viewer that runs no script. */
void report_print_page(FILE *out, struct report *report, const struct log_tally *tally,
		       const char *fallback);

void report_free(struct report *report);
