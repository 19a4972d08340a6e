/* Sets of requests, for comparing one rule or policy with another. For policy/ only. */
#pragma once

#include "policy/ruling.h"

/* One method and one path pattern of a rule. NULL stands for any. */
struct requests {
	const char *method, *path;
	bool websocket; /* the upgrades, rather than the plain requests */
};

/* A rule is the union of these sets. An `opaque` one is not inspected, so WebSocket passes. */
size_t requests_count(const struct statement *rule, bool opaque);
struct requests requests_at(const struct statement *rule, size_t index, bool opaque);

bool requests_within_rule(const struct requests *set, const struct statement *rule, bool opaque);
/* Whether one of the ties lets them all through. */
bool requests_within_ruling(const struct requests *set, const struct ruling *ruling, bool opaque);

/* A `deny` that names them all, or NULL. */
const struct statement *requests_find_deny(const struct requests *set, const struct policy *policy,
					   const struct place *place, unsigned int port);

/* Whether the ruling's `push=`, if it has any, lets them update all the refs that `refs` matches.
 */
bool requests_push_within(const struct requests *set, const char *refs,
			  const struct ruling *ruling);

/* Whether one of them can be a git push. */
bool requests_may_push(const struct requests *set);

/* False if they have no request in common. */
bool requests_intersect(const struct requests *a, struct requests b, struct requests *common);

/* Appends "GET on /a/b", "any method on /a/b" or "WebSocket upgrades of any request". */
void requests_format(const struct requests *set, struct buffer *out);
