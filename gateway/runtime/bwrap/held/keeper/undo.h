/*
 * Git's index and HEAD are live, so the host's git can be led to write the workload's version of a
 * held file. That is undone.
 *
 * Each such version is noted before the host's git can see it, and the user's file is kept open.
 * Git never writes into a file: it removes it and makes another. So what we have open stays the
 * user's, with every edit. When another file has taken its place and no git is at work:
 *
 *	it is a noted version	it goes to the store, and the user's comes back
 *	it is anything else	it is the user's from now on, with a warning if it differs
 *
 * A version that the host had before the workload staged it is the user's for good. The workload's
 * are forgotten once it has taken them out of both the index and HEAD: only a user who names a
 * commit gets one then.
 */
#pragma once

#include <stdint.h>

#include "base/map.h"

struct keeper;

/* Zeroed expects nothing. */
struct undo {
	struct map files; /* by path */
	struct map folders; /* that are watched */
	bool has_news; /* from one of those */
	uint64_t due_ms; /* of the next look */
};

/* Before `file` is renamed to `path`: notes the versions that this offers the host's git. */
void undo_expect(struct keeper *keeper, const char *path, const char *file);
/* Looks at the host's files if there is news. Returns a timeout for poll(). */
int undo_resume(struct keeper *keeper);
/* The last look, and the closing lines. With raised rights, in the host's view. */
void undo_finish(struct keeper *keeper);
/* The number of the record that was made for a version of this path, or 0. */
unsigned int undo_find_record(const struct keeper *keeper, const char *path);
