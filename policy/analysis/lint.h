/* What a policy that loads may still get wrong. */
#pragma once

#include "policy/judge.h"

struct lint_finding {
	const char *code; /* stable: waivers and CI scripts name it */
	const char *origin;
	const char *message; /* what could leave, and how to narrow it */
	bool waived;
};

typedef void lint_report_fn(void *context, const struct lint_finding *finding);

/* Reports each warning about judge->policy, under its ceilings, in the order of its lines. */
void lint_policy(const struct judge *judge, lint_report_fn *report, void *context);

/* Whether anyone can get a name below this one: com, co.uk, github.io. */
bool lint_is_public_suffix(const struct name *name);

struct shared_host {
	struct pattern pattern; /* the part of what was asked about that strangers use */
	const char *kind; /* "an object store" */
};

/*
 * Whether the pattern reaches a host where any stranger can receive data. Begin with *position 0,
 * and call again for the next. The list is a sample, so false proves nothing.
 */
bool lint_next_shared_host(const struct pattern *pattern, size_t *position,
			   struct shared_host *host);

/* Whether it spans a public suffix or reaches a shared host. Never widen to it. */
bool lint_reaches_strangers(const struct pattern *pattern);
