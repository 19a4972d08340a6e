/*
 * Writes one task's log: numbers, stamps and chains each record.
 *
 * Records queue up, and go out in one write at the end of the loop's turn. Whoever is about to let
 * a byte leave calls log_commit() first, and lets nothing leave unless that returns true. After a
 * failed write, or at the size limit, it never does again.
 *
 * The record that passes the size limit makes the log full. From then on it takes only records that
 * settle, and the sandbox can cause no more of those: a `close` for each flow that was open, the
 * `gap` records that count what was turned away, and `end`.
 */
#pragma once

#include <event2/event.h>
#include <time.h>

#include "gateway/shared/log/log_progress.h"
#include "gateway/shared/log/log_record.h"
#include "gateway/shared/log/log_signature.h"
#include "gateway/worker/log/output.h"

#define LOG_FORMAT 1

struct log_plan {
	int fd;
	const char *task, *task_id;
	/* Called once, from the event loop. `error` is an errno, or 0 for the size limit. */
	void (*stopped)(void *context, int error);
	/* NULL if the log is not signed. Without a signature the record is written unsigned. */
	bool (*sign)(void *context, const uint8_t digest[SIGNATURE_DIGEST_SIZE],
		     uint8_t signature[SIGNATURE_SIZE]);
	void *context;
	/* How to reach the monitor when the file has moved. No link for a pipe or a terminal. */
	const struct log_link *link;
	int channel;
	struct log_progress *progress; /* may be NULL */
};

struct log;

struct log *log_new(struct event_base *base, const struct log_plan *plan);

void log_set_limit(struct log *log, uint64_t bytes);
bool log_is_full(const struct log *log);

/* Each returns false if the log is too full for the record. */
bool log_add(struct log *log, const struct record *record);
bool log_add_at(struct log *log, const struct record *record, const struct timespec *time);
/* For `checkpoint` and `end`. Appends the line to `copy`, unless that is NULL. */
bool log_add_signed(struct log *log, const struct record *record, struct buffer *copy);

must_check bool log_commit(struct log *log);
/* Writes what is queued, for a caller that lets nothing leave. */
void log_flush(struct log *log);

/* The errno of the write that failed, or 0. */
int log_error(const struct log *log);
uint64_t log_record_count(const struct log *log);
/* How often the log has begun anew in another file, or in a truncated one. */
uint64_t log_rotation_count(const struct log *log);

/* Adds a member in the form of `time`. */
void log_stamp(struct log *log, struct record *record, const char *key,
	       const struct timespec *time);
