/* What one policy lets through that another does not, however each is spelled. */
#pragma once

#include "policy/policy.h"

struct change {
	const char *effect; /* "opens", "closes" or "changes" */
	const char *aspect; /* "connection", "request", "secret", "limit" and so on */
	const char *pattern, *ports; /* NULL for a limit */
	const char *detail; /* may be empty */
};

typedef void diff_report_fn(void *context, const struct change *change);

/*
 * Reports each change, by host and then the limits, and returns how many. A wildcard or a range
 * stands for those of its hosts that no more specific rule of either policy names.
 */
size_t diff_policies(const struct policy *old, const struct policy *new, diff_report_fn *report,
		     void *context);
