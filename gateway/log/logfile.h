/* Finds, opens and locks the file that a task logs to. The monitor's side of the log. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct logfile {
	int fd;
	char *path; /* absolute */
	char *folder; /* the folder of logs that it lies in; NULL if it was named as a file */
	bool created;
};

/* `where` is a file, a folder (one that exists, or ends in a slash), or NULL for the default. */
must_check int logfile_open(struct logfile *file, const char *where, const char *task,
			    const char *task_id, const char *group, struct error *err);

/* Waits until what was written is on disk. A pipe or a terminal has nothing to wait for. */
must_check int logfile_sync(const struct logfile *file, struct error *err);

/* Closes and unlocks the file. Removes one that was created for a task that never started. */
void logfile_release(struct logfile *file);
void logfile_free(struct logfile *file);
