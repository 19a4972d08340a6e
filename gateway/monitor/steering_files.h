/*
 * The files that steer a task or record it, which its workload must not reach. `run` covers them,
 * and the OCI wrapper refuses a container that is given one. Every path is absolute.
 */
#pragma once

#include "gateway/monitor/task.h"

struct steering {
	struct strings hidden; /* keys, secrets, our state, the task's log with its pieces */
	struct strings credentials; /* the keys and secrets among those */
	struct strings locked; /* may be read: policies, ceilings, roots */
	struct strings log_folders; /* and files, that --log has named for this user's tasks */
};

/* Free it either way. */
must_check int steering_list(const struct task_options *options, struct steering *steering,
			     struct error *err);
void steering_free(struct steering *steering);

/* Whether a real path lies in a day of a log folder. */
bool steering_lies_among_logs(const struct steering *steering, const char *path);

/*
 * Refuses a --log that a link leads out of a folder that the sandbox can write, unless logs are
 * there already. An earlier workload could have made that link.
 */
must_check int steering_check_log_link(const struct task_options *options, struct error *err);

/* Adds a log folder's days. */
void steering_add_days(const char *folder, struct strings *days);

/* Adds a file and its rotated pieces, if it still is a log. */
void steering_add_log_files(const char *path, struct strings *files);

/*
 * Puts a folder among the log_folders of later tasks. A user without a default log folder has no
 * place for that list, and each of their tasks knows only its own.
 */
void steering_remember_log_folder(const char *folder);

/* The same for a file, by its real path, if it lies in the working folder, which tasks share. */
void steering_remember_log_file(const char *path);
