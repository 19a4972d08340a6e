/* Finds, opens and locks the file that a task logs to. The monitor's side of the log. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct logfile {
	int fd;
	char *path; /* absolute */
	char *folder; /* the folder of logs that it lies in; NULL if it was named as a file */
	char *place; /* of a regular file: where it goes on, without a symbolic link on the way */
	const char *task_id, *group; /* borrowed */
	bool created;
};

/* `where` is a file, a folder (one that exists, or ends in a slash), or NULL for the default. */
must_check int logfile_open(struct logfile *file, const char *where, const char *task,
			    const char *task_id, const char *group, struct error *err);

/*
 * Goes on in the file at `place`, made with its folders if need be, and leaves the old descriptor,
 * unlocked, in *old. Follows no link, and takes no file that could lead elsewhere. If what stands
 * there will not do and the log `must_move`, `place` becomes a new file beside it.
 */
must_check int logfile_reopen(struct logfile *file, bool must_move, int *old, struct error *err);

/* Half a line, from a task that died or a cut in the file, must not swallow the next. */
must_check int logfile_end_torn_line(const struct logfile *file, struct error *err);

/* Waits until what was written is on disk. A pipe or a terminal has nothing to wait for. */
must_check int logfile_sync(const struct logfile *file, struct error *err);

/* Closes and unlocks the file. Removes one that was created for a task that never started. */
void logfile_release(struct logfile *file);
void logfile_free(struct logfile *file);
