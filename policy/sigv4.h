/*
 * `secret NAME HOST sigv4=SERVICE/REGION,...`: the secret is a set of AWS keys, which sign requests
 * to that host and are never sent. SERVICE/REGION is called a scope.
 */
#pragma once

#include "policy/judge.h"

#define SIGV4_SCOPE_MAX 128 /* bytes */

struct place;

/* Whether it is a scope. In a `pattern`, the region may end with '*'. */
bool sigv4_is_scope(struct cursor text, bool pattern);

/* Whether one of the policy's lines for this secret has `sigv4=`. */
bool sigv4_is_secret(const struct policy *policy, const char *secret);

/* Whether the host takes only requests that such a secret signs. */
bool sigv4_is_required(const struct judge *judge, const struct destination *to);

/* The same, by one policy. */
bool sigv4_narrows(const struct policy *policy, const struct place *place, unsigned int port);

/* Whether one policy lets the secret sign there for a scope, or for all that a pattern matches. */
bool sigv4_is_listed(const struct policy *policy, const struct place *place, unsigned int port,
		     const char *secret, const char *scope);

/* Whether the policy and every ceiling do. */
bool sigv4_may_sign(const struct judge *judge, const struct destination *to, const char *secret,
		    const char *scope);
