/*
 * Hands over each task's records once, in the order of `seq`. Copies, excerpts and shippers bring
 * lines twice, and shippers bring batches out of order.
 *
 * A record that comes before its turn is held, and so is all that is later, which keeps the order
 * of time between tasks. When too much is held, or nothing more will come, the missing records are
 * given up. A `seq` that comes again with other content is damage and no copy, so both count.
 */
#pragma once

#include "base/map.h"
#include "gateway/tools/log/read/heap.h"
#include "gateway/tools/log/read/parsed_record.h"

#define SEQUENCER_HELD_MAX (128 << 20)

/*
 * One that `forgets` knows a copy only among the tasks last heard of, at least this many. And
 * every so many records of a task, it takes all that is still missing before them for a copy.
 */
#define SEQUENCER_TASKS_KEPT 65536
#define SEQUENCER_RECORDS_KEPT 4096

/* Set the first three, and zero the rest. */
struct sequencer {
	void (*deliver)(void *context, const struct parsed_record *record);
	void *context;
	bool forgets;
	uint64_t repeats; /* dropped */
	uint64_t late; /* handed over after they had been given up */

	struct map tasks;
	uint64_t tasks_met;
	struct sequence *recent;
	struct heap held; /* by time */
	size_t held_size;
	uint64_t arrivals;
	struct parsed_record parsed;
};

/* entry->path must last as long as the sequencer. */
void sequencer_add(struct sequencer *sequencer, const struct parsed_record *record);

/* Gives up what the first `arrivals` records that were held are waiting for. */
void sequencer_release(struct sequencer *sequencer, uint64_t arrivals);

/* What is held is dropped. */
void sequencer_free(struct sequencer *sequencer);
