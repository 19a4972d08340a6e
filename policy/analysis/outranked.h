/* Plain rules that add nothing, because a rule with the same pattern names methods or paths. */
#pragma once

#include "policy/policy.h"

/* More than this many are only counted. */
#define OUTRANKED_LISTED_MAX 8

struct statement;

/* If the statement outranks such a rule on some port, appends the warning and returns true. */
bool outranked_by(const struct policy *policy, const struct statement *rule,
		  struct buffer *message);

/* Adds a warning for each such rule. */
void outranked_list(const struct policy *policy, struct strings *warnings);

/* Whether it has such rules, but lets them tie: only then does that change any verdict. */
bool outranked_rules_tie(const struct policy *policy);
