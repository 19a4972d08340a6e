/* Adds up the records that a filter chooses. Memory grows with tasks, and their destinations. */
#pragma once

#include "gateway/tools/log/findings/findings.h"
#include "gateway/tools/log/read/filter.h"
#include "gateway/tools/log/read/verify.h"
#include "gateway/tools/log/report/portion.h"
#include "gateway/tools/log/report/timeline.h"

#define SUMMARY_PORTS_MAX 8
/* Of a table for people, unless they ask for all. */
#define SUMMARY_ROWS 10

struct summary_counts {
	uint64_t records;
	uint64_t allowed, denied; /* attempts, folded ones included */
	uint64_t audited; /* of the allowed */
	uint64_t undescribed; /* attempts in gap records */
	uint64_t sent, received;
	int64_t first, last;
};

struct summary_task {
	const char *key; /* its task_id */
	char *name;
	struct summary_counts counts; /* of no records, if the filter chose none */
	struct summary_counts all; /* whether or not it chose them */
	struct profile *profile;
	const struct filter_task *context;
	char *cause; /* NULL until its end */
	bool running, changed; /* since it was last judged */

	json_t *open; /* flows that were open at the last checkpoint and still are, by number */
	struct portions portions;
	uint64_t records, next_seq;
	struct watch_place last;
	struct summary_file *file;
};

/* This, a reason and a program begin alike, and are sorted alike. */
struct summary_destination {
	const char *key; /* a name or an address */
	struct summary_counts counts;
	uint64_t tasks;
	uint16_t ports[SUMMARY_PORTS_MAX];
	uint8_t port_count;
	bool more_ports;
};

struct summary_reason {
	const char *key;
	struct summary_counts counts;
	char *example; /* the first destination */
};

struct summary_response {
	const char *key; /* the status and the destination */
	char *destination;
	uint64_t status, count;
	struct summary_counts counts; /* for its span */
};

struct summary_program {
	const char *key; /* its path */
	struct summary_counts counts;
};

/* Set `filter` and `logs`, and zero the rest. Keys, acceptances and a past may then be added. */
struct summary {
	struct verifier verifier; /* first, so that a summary is a context for its callbacks too */
	struct filter *filter;
	const struct strings *logs; /* as they were typed, for the findings' commands */
	struct fleet fleet;
	struct acceptances acceptances;
	bool following;
	/*
	 * May be NULL. Gets every record, and a `close` without a path for each flow that lacks
	 * one. `counted` is as much of it as the figures take in, or NULL.
	 */
	void (*on_weighed)(struct summary *summary, const struct parsed_record *record,
			   bool matched, const struct parsed_record *counted);
	struct timeline timeline;
	struct summary_counts totals;
	struct map tasks, destinations, reasons, responses, programs, files;
	struct findings findings;
	size_t task_count; /* those with a chosen record */
	size_t flagged_count; /* those with a finding */
	uint64_t matched; /* records */
	uint64_t duplicates; /* records that the reader dropped */
	bool partial; /* a filter chose a task, but not all of its records */
	struct summary_counts left_out; /* of those tasks */
	uint64_t doubtful_bytes; /* see portions_cut() */
	struct summary_task *current; /* of the last record */
};

/* A reader that feeds the verifier. `on_entry` gets the summary, and must call summary_add(). */
struct log_reader summary_reader(struct summary *summary,
				 void (*on_entry)(void *summary,
						  const struct parsed_record *record));

/* Must be shown every record, once and in order. Returns whether this one counted. */
bool summary_add(struct summary *summary, const struct parsed_record *record);

/* For a follower: brings the findings up to date, with what running tasks have done so far. */
void summary_judge(struct summary *summary);

/*
 * Verifies, raises the findings and sorts all: tasks by their findings' rank, with the first
 * task_count of them the chosen ones; destinations by bytes sent; reasons by denials.
 */
void summary_finish(struct summary *summary, const struct log_tally *tally);
void summary_free(struct summary *summary);

/* Adds a sentence for each way in which the filter has left the figures short or unsure. */
void summary_caveats(const struct summary *summary, struct strings *caveats);

/* "running", "no_end", or the cause of its end. */
const char *summary_task_state(const struct summary_task *task);

/* Each shows at most `most` items of a list, but for the findings. */
must_check json_t *summary_json(const struct summary *summary, const struct log_tally *tally,
				size_t most);
/* All of it, on one line, without holding the long lists in memory. */
void summary_print_json(const struct summary *summary, const struct log_tally *tally, FILE *out);
void summary_print(const struct summary *summary, FILE *out, bool colour, size_t most);
