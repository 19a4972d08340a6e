/* What the `log` commands share. */
#pragma once

#include "gateway/options/command.h"
#include "gateway/tools/log/read/verify.h"
#include "gateway/tools/log/report/summary.h"

#define LOG_OPERANDS_HELP                                                                         \
	"LOG is a file, gzipped or not, a folder, which is read to any depth, or - for standard " \
	"input; without one, the default folder. Standard error says how much was read and skipped."

extern const struct option_set options_log_filters, options_log_follow, options_log_findings,
	options_log_keys;

must_check int log_options_filter(const struct args *args, struct filter *filter,
				  struct error *err);
/* Those that were given, as "--name value". */
void log_options_describe_filter(const struct args *args, struct strings *words);
/* The filter, the keys, and all that bears on the findings. */
must_check int log_options_summary(const struct args *args, struct summary *summary,
				   struct error *err);
must_check int log_options_keys(const struct args *args, struct verifier *verifier,
				struct error *err);

/* Says what the log did not let the filter decide. */
void log_print_caveats(const struct filter *filter);

/* Says what was read and, unless `matched` is NULL, how much of it matched. Returns the status. */
int log_conclude(const struct log_tally *tally, const uint64_t *matched);

/* For commands that print each record that the filters choose. */
struct log_listing {
	void (*print)(struct log_listing *listing, const struct parsed_record *record);
	void (*flush)(struct log_listing *listing); /* may be NULL */
	void *context;
	struct filter filter;
	struct log_reader reader;
	uint64_t matched;
	bool on_terminal, announced;
};

/* Reads in time order, or follows, and returns the status. */
int log_list(const struct args *args, struct log_listing *listing);
