/* Finds the log files that a command line names. */
#pragma once

#include "gateway/log/read/map.h"
#include "gateway/log/read/read.h"

struct log_file {
	const char *key; /* the same under any of its names */
	char *path;
	size_t rank; /* in the order of finding */
	uint64_t size;
	bool stream; /* a pipe, which can be opened only once */
	bool linked; /* reached only through a symbolic link */
	bool other; /* no log */
	bool due; /* it is new or has changed */
	struct source source;
	struct entry *head; /* while it is being merged: its next record */
	int64_t time; /* of that record */
};

/* Adds to a map of struct log_file, or brings it up to date. What cannot be listed is tallied. */
must_check int log_files_find(struct map *files, const struct strings *paths,
			      struct log_tally *tally, struct error *err);
void log_files_free(struct map *files);
