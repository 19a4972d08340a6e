/* Plain rules that add nothing, because a rule with the same pattern names methods or paths. */
#pragma once

#include "policy/policy.h"

/* More than this many are only counted. */
#define OUTRANKED_LISTED_MAX 8

struct statement;

/* If the statement is such a rule on some port, appends where and why, and returns true. */
bool outranked_describe(const struct policy *policy, const struct statement *rule,
			struct buffer *message);

/* Adds a warning for each, which begins with its origin. */
void outranked_list(const struct policy *policy, struct strings *warnings);

/* Whether it has such rules, but lets them tie: only then does that change any verdict. */
bool outranked_rules_tie(const struct policy *policy);
