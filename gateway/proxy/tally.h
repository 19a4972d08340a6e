/* A task's totals, and the short lists from which `run` says what was reached and what was denied.
 */
#pragma once

#include "gateway/log/record.h"
#include "policy/reason.h"

/* Later destinations are only in the totals, and in the log. */
#define TALLY_MAX 32

struct tally_reached {
	char *target;
	uint64_t flows, sent, received;
	const char *error;
};

struct tally_denied {
	char *target;
	char *missing; /* the rule that would allow it, or NULL */
	enum reason reason;
	uint64_t count;
};

struct tally {
	uint64_t allowed, denied, flows, sent, received;
	struct tally_reached reached[TALLY_MAX];
	/* Each reason gets one place even when the list is otherwise full. */
	struct tally_denied refused[TALLY_MAX + REASON_COUNT];
	size_t reached_count, refused_count;
	bool reason_listed[REASON_COUNT];
};

/* `error` is what ended a flow that got nothing back, or NULL. */
void tally_reach(struct tally *tally, const char *target, uint64_t sent, uint64_t received,
		 const char *error);

/* Returns the entry if it is a new one, for the caller to say what is missing. */
struct tally_denied *tally_deny(struct tally *tally, const char *target, enum reason reason,
				uint64_t count);

/* Adds `totals`. */
void tally_describe_totals(const struct tally *tally, struct record *record);
/* Adds `reached` and `denied`. */
void tally_describe_lists(const struct tally *tally, struct record *record);
