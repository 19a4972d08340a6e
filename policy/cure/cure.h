/*
 * What to do about a denial, under the policy and its ceilings. The closing lines, the 403 and
 * `policy explain` all take their advice from here.
 */
#pragma once

#include "policy/cure/missing_rule.h"

struct refusal {
	enum reason reason;
	const char *rule; /* the verdict's; may be NULL */
	const struct destination *to; /* may be NULL; the port of a look-up is 0 */
	const struct judged_request *request; /* may be NULL */
	const char *limit; /* which, for REASON_LIMIT */
	const char *secret; /* which, for REASON_SECRET_MISUSE; may be NULL */
	bool name_files; /* never for the sandbox, which is not to learn the host's paths */
};

/* Zeroed is empty. */
struct cure {
	struct missing_rule
		remedy; /* its rule is empty unless one in the task's policy is enough */
	struct buffer
		advice; /* a phrase; empty if adding the remedy's rules is all there is to do */
	bool above_ceiling; /* the policy lacks a rule, and a ceiling denies it too */
};

void cure_find(struct cure *cure, const struct judge *judge, const struct refusal *refusal);
void cure_free(struct cure *cure);
