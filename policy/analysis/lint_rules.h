/*
 * The warnings that come from comparing a rule with others. Each appends its message and returns
 * true if it applies. For lint.c only.
 */
#pragma once

#include "policy/statement.h"

bool lint_shadowed(const struct judge *judge, const struct statement *rule, struct buffer *message);
bool lint_ceiling(const struct judge *judge, const struct statement *rule, struct buffer *message);
bool lint_unused_secret(const struct judge *judge, const struct statement *rule,
			struct buffer *message);
