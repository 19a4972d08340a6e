/* Warnings about ways around `push=` and `sigv4=` that a policy leaves open. For lint.c only. */
#pragma once

#include "policy/ruling.h"

bool lint_push_bypass(const struct judge *judge, const struct statement *rule,
		      struct buffer *message);
bool lint_new_credentials(const struct statement *rule, struct buffer *message);
