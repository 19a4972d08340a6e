/*
 * Which of a task's records have been read. A folder may hold a log beside its gzipped copy, or
 * beside an excerpt that `log show --json` wrote, and neither may double or hide a record.
 */
#pragma once

#include "gateway/log/read/entry.h"
#include "gateway/log/read/map.h"

/* Zeroed is none. */
struct seen {
	uint64_t count; /* of distinct `seq` */
	uint64_t whole; /* every `seq` below this one has come */
	struct map blocks; /* a bit for each that came out of turn */
	const char *path; /* of the first record */
	bool several_files;
};

/*
 * False for a record that has come before. While one file alone holds the task, a `seq` that
 * repeats is damage and no copy, so its record counts.
 */
must_check bool seen_add(struct seen *seen, const struct entry *entry);
void seen_free(struct seen *seen);
