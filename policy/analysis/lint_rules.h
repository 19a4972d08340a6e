/*
 * The warnings that come from comparing a rule with others. Each appends its message and returns
 * true if it applies.
 */
#pragma once

#include "policy/statement.h"

bool lint_shadowed(const struct judge *judge, const struct statement *rule, struct buffer *message);
bool lint_ceiling(const struct judge *judge, const struct statement *rule, struct buffer *message);
bool lint_unused_secret(const struct judge *judge, const struct statement *rule,
			struct buffer *message);

/* A rule that leaves this allow or deny with no effect, or NULL. */
const struct statement *lint_find_shadow(const struct policy *policy, const struct statement *rule);
