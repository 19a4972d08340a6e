/* Finds the log files that a command line names. */
#pragma once

#include "base/map.h"
#include "gateway/tools/log/read/read.h"

struct log_file {
	const char *key; /* the same under any of its names */
	char *path;
	struct strings names; /* all that `path` has been, since records point to them */
	size_t rank; /* in the order of finding */
	uint64_t size;
	int64_t changed;
	uint64_t rotated_until_ms; /* for a follower: it began anew a moment ago */
	unsigned int unseen; /* for a follower: calls of log_files_forget() since it was found */
	uint8_t opening[128]; /* for a follower: its first bytes, and zeroes */
	bool stream; /* a pipe, which can be opened only once */
	bool linked; /* reached only through a symbolic link */
	bool other; /* no log */
	bool due; /* it is new or has changed */
	struct source source;
	struct parsed_record *head; /* while it is being merged: its next record */
	int64_t time; /* of that record */
};

/* Adds to a map of struct log_file, or brings it up to date. What cannot be listed is tallied. */
must_check int log_files_find(struct map *files, const struct strings *paths,
			      struct log_tally *tally, struct error *err);

/* For a follower, before it reads. */
void log_files_note_openings(struct map *files);

/*
 * For a follower. A file that has gone is no error, and one that was truncated is read again. The
 * pieces that rotation makes of a named file are taken in if they were written after `since`.
 */
void log_files_refresh(struct map *files, const struct strings *paths, int64_t since);

/* Drops the files that were not found in the course of so many calls. */
void log_files_forget(struct map *files, unsigned int calls);

void log_files_free(struct map *files);
