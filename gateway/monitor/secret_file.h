/*
 * The file of --secret NAME=@FILE, which the host may replace or write anew while the task runs.
 *
 * A change is taken once the file has been the same at two looks in a row and nobody has it open
 * for writing, so one that is briefly missing, empty or half written is passed over.
 */
#pragma once

#include <sys/stat.h>

#include "gateway/monitor/task.h"

#define SECRET_FILE_LOOK_MS 200

struct secret_file {
	char *path;
	char *first_end; /* where it led at the start */
	char *own_folder; /* its folder, if that is for secrets alone; otherwise NULL */
	const struct strings *writable;
	struct stat first; /* at the start */
	struct stat seen; /* at the last look; zeroed if that failed */
	unsigned int looks; /* that have found it so */
	bool dealt_with;
};

/*
 * For a file that was just read. NULL for what can be read only once, such as a pipe. Adds what a
 * sandbox must not see to options->secret_places.
 */
struct secret_file *secret_file_follow(const char *path, struct task_options *options);

/* 1 if it has appended new content, 0 if there is no news, -1 once for each lasting fault. */
must_check int secret_file_look(struct secret_file *file, struct buffer *content,
				struct error *err);

/*
 * After a look with news: whether the file has changed since the start, in a folder where the
 * workload could have opened it for writing before it was renamed into place.
 */
bool secret_file_may_be_forged(const struct secret_file *file);

/* Takes NULL. */
void secret_file_free(struct secret_file *file);
