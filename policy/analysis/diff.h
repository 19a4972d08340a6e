/* What one policy lets through that another does not, however each is spelled. */
#pragma once

#include "policy/judge.h"

struct diff_change {
	const char *effect; /* "opens", "closes" or "changes" */
	const char *aspect; /* "connection", "request", "secret", "limit" and so on */
	const char *pattern, *ports; /* NULL for a limit */
	const char *detail; /* for people; may be empty */

	/* What the detail says, for programs. */
	const char *method, *path; /* of a request; NULL for any */
	bool websocket;
	const char *secret, *header; /* the header is NULL for any */
	const char *sigv4; /* the scope of such a secret */
	const char *ref; /* of a push; NULL for any, with deletions */
	const char *limit; /* the kind of a budget, which has amounts */
	uint64_t old, new; /* JUDGE_NO_LIMIT for none */
	int64_t from; /* the end of a rule, if the two differ so only from then on; or 0 */
};

typedef void diff_report_fn(void *context, const struct diff_change *change);

/*
 * Reports each change, by host and then the limits, and returns how many. A wildcard or a range
 * stands for those of its hosts that no more specific rule of either policy names.
 */
size_t diff_policies(const struct policy *old, const struct policy *new, diff_report_fn *report,
		     void *context);

/*
 * The same from `time` on: then, and after each `until=` of either policy. So a later date opens.
 * Leaves both policies at some other time.
 */
size_t diff_over_time(struct policy *old, struct policy *new, int64_t time, diff_report_fn *report,
		      void *context);
