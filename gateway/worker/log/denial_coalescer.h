/*
 * Keeps denials from flooding the log, while their counts still add up to the attempts.
 *
 * A denial is written at once. Its repeats are counted, and written once a second as one record
 * for each program, whatever the pids: a loop that starts one again and again is no flood.
 * New denials draw on an allowance of lines (allowance.h); past it they are only counted, in `gap`
 * records.
 *
 * Once the log is full every denial is only counted, and the counts wait for the task's end.
 */
#pragma once

#include "gateway/worker/log/writer.h"
#include "policy/reason.h"

#define COALESCER_ENTRIES_MAX 4096 /* denials whose repeats are being counted */
#define COALESCER_KEY_MAX 1024 /* a longer denial is never folded */

struct denial_coalescer;

struct denial_coalescer *coalescer_new(struct event_base *base, struct log *log);

/* With REASON_NONE it is a `response`. Those are no attempts, so no `gap` counts them. */
void coalescer_add_denial(struct denial_coalescer *coalescer, const struct record *record,
			  enum reason reason);

/* Writes every count that is being held, unless the log is full. */
void coalescer_flush(struct denial_coalescer *coalescer);
/* At the task's end: writes them even then. */
void coalescer_finish(struct denial_coalescer *coalescer);

/* A `gap` record. `reason` may be REASON_NONE, and `address` NULL. */
void coalescer_add_gap(struct log *log, uint64_t count, const char *cause, enum reason reason,
		       const char *address);
