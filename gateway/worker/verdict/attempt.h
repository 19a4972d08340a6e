/* Every verdict of the worker's ends in one of these two calls, which log and count it. */
#pragma once

#include "gateway/worker/verdict/proxy_state.h"

struct denial {
	enum reason reason; /* REASON_NONE where a function finds nothing to deny */
	const char *rule;
	const char *limit; /* which, for REASON_LIMIT */
	const char *detail; /* a fixed phrase */
};

static inline struct denial denial_of(struct verdict verdict)
{
	return (struct denial){ .reason = verdict.reason, .rule = verdict.rule };
}

static inline struct denial denial_at_limit(const char *limit)
{
	return (struct denial){ .reason = REASON_LIMIT, .limit = limit };
}

/*
 * Queues the facts with the verdict. The caller commits the log before a byte leaves. What a full
 * log does not take is not allowed: the caller then denies the attempt, for the reason returned.
 */
must_check struct denial attempt_allow(struct proxy *proxy, const struct record *facts,
				       const struct verdict *verdict);

/* Writes the facts with the verdict. `to` and `request` may be NULL. */
void attempt_deny(struct proxy *proxy, const struct record *facts, const struct denial *denial,
		  const struct destination *to, const struct judged_request *request);

/* The same for a client from outside, whose address `client` has, with the sandbox's port. */
void attempt_deny_inbound(struct proxy *proxy, const struct record *facts,
			  const struct denial *denial, const struct destination *client);

/* Adds bytes that should have been a name. */
void attempt_add_raw(struct record *record, struct cursor raw);

/* For people: the host, and the port unless it is 0. `to` may be NULL. */
struct destination_text attempt_target(const struct destination *to);
