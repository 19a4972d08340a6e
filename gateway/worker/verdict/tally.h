/* A task's totals, and the short lists from which `run` says what was reached and what was denied.
 */
#pragma once

#include "gateway/shared/log/log_record.h"
#include "policy/reason.h"

/* Later destinations are only in the totals, and in the log. */
#define TALLY_MAX 32
/* Of one target and reason. Further ones are counted with the last. */
#define TALLY_VARIANTS_MAX 4

struct tally_reached {
	char *target;
	uint64_t flows, sent, received;
	const char *error;
	uint64_t failed; /* how many of the flows */
	char *cause; /* of the first that failed, or else of one that was idle; with its cure */
};

struct tally_unresolved {
	char *name, *cause;
};

struct tally_denied {
	char *target;
	char *variant;
	char *cure; /* may be NULL */
	char *missing; /* the rule that would allow it, or NULL */
	enum reason reason;
	uint64_t count;
};

struct tally_response {
	char *target;
	unsigned int status;
	uint64_t count, challenges; /* the latter are among the former */
};

struct tally {
	uint64_t allowed, denied, flows, sent, received;
	struct tally_reached reached[TALLY_MAX];
	/* Each reason gets one place even when the list is otherwise full. */
	struct tally_denied refused[TALLY_MAX + REASON_COUNT];
	struct tally_unresolved unresolved[TALLY_MAX];
	/* A 401, which says that a credential has failed, gets a place in an otherwise full list.
	 */
	struct tally_response responses[2 * TALLY_MAX];
	size_t response_count;
	size_t reached_count, refused_count, unresolved_count;
	bool reason_listed[REASON_COUNT];
};

/* `error` is what ended a flow that got nothing back, or NULL. Returns NULL if the list is full. */
struct tally_reached *tally_reach(struct tally *tally, const char *target, uint64_t sent,
				  uint64_t received, const char *error);

/* These two take `cause`. */
void tally_explain(struct tally_reached *entry, char *cause);
void tally_unresolved(struct tally *tally, const char *name, char *cause);

/*
 * Returns the entry if it is a new one, for the caller to say what is missing. A `variant`, such as
 * a method and a path, gets an entry of its own.
 */
struct tally_denied *tally_deny(struct tally *tally, const char *target, enum reason reason,
				const char *variant, uint64_t count);

/* A server's refusal. A 401 that `is_challenge` is taken back by the next tally_overcome(). */
void tally_response(struct tally *tally, const char *target, unsigned int status,
		    bool is_challenge);
void tally_overcome(struct tally *tally, const char *target);

/* Adds `totals`. */
void tally_describe_totals(const struct tally *tally, struct record *record);
/* Adds `reached`, `denied`, `unresolved` and `responses`. */
void tally_describe_lists(const struct tally *tally, struct record *record);
