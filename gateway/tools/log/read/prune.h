/* Removes the logs of tasks that ended long ago. */
#pragma once

#include "gateway/tools/log/read/read.h"

enum prune_outcome {
	PRUNE_REMOVED,
	PRUNE_RECENT,
	PRUNE_RUNNING,
	PRUNE_UNVERIFIED, /* a task without an end, or a broken chain: evidence */
	PRUNE_LINKED, /* reached through a symbolic link, or no regular file */
	PRUNE_FAILED,
	PRUNE_OUTCOME_COUNT,
};

struct pruner {
	int64_t before; /* every record must be older */
	bool dry_run;
	/* err is filled for PRUNE_FAILED. */
	void (*on_file)(void *context, const char *path, enum prune_outcome outcome,
			const struct error *err);
	void *context;
	struct log_tally tally;
	uint64_t counts[PRUNE_OUTCOME_COUNT], bytes_removed;
};

/* `paths` is as for log_read(). A folder named for a past day goes with its last file. */
must_check int prune_logs(struct pruner *pruner, const struct strings *paths, struct error *err);
