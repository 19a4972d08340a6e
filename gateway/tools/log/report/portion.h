/*
 * How much of a flow's bytes a filter chooses.
 *
 * Only a `close` has the bytes, but they belong to the whole flow: to its `connect` and its
 * requests, and to the time and the labels under which they moved. Each checkpoint is a reading of
 * the flows that are open. What moved between two readings counts if the filter's period and labels
 * held at any time between them, so a figure can be too high, which is noted, but never too low.
 */
#pragma once

#include "gateway/tools/log/read/filter.h"

/* Of one task. Zeroed is ready. */
struct portions {
	struct flows flows;
	/* One more than the `seq` of the last record whose labels were chosen, and were not. */
	uint64_t labelled, unlabelled;
};

/* Must be shown each of the task's records, after filter_match(). */
void portions_follow(struct portions *portions, const struct filter *filter,
		     const struct parsed_record *record);

/*
 * Cuts a `close` down to what is chosen, and returns false if that is nothing. Adds to `doubtful`
 * the bytes that may have moved outside the period or the labels.
 */
must_check bool portions_cut(struct portions *portions, const struct filter *filter,
			     struct parsed_record *close, uint64_t *doubtful);

void portions_free(struct portions *portions);
