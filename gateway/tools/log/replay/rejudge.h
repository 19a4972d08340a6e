/* One logged attempt under other terms. Nothing here keeps state. */
#pragma once

#include "gateway/tools/log/replay/history.h"

/* Allowed, unless one of these is set. */
struct outcome {
	enum reason reason;
	const char *unknown; /* what the log lacks */
	const char *limit; /* with REASON_LIMIT */
};

struct retrial {
	const struct terms *logged, *proposed;
	const struct parsed_record *entry;
	struct destination to;
};

/* For a `dns`, `connect`, `tls`, `http` or `packet` record. Budgets are not counted here. */
struct outcome rejudge(const struct retrial *retrial);

/* What is resolved for the attempt: its destination, or the host behind a service name. */
struct destination rejudge_host(const struct terms *terms, const struct retrial *retrial);

/* For an attempt that a limit stopped: unknown if that limit is now wider, and otherwise denied. */
struct outcome rejudge_limit(const struct retrial *retrial);

/* What a flow that is now allowed has yet to show, since the worker would check more of it. */
struct doubt {
	bool requests; /* they would be judged, and were not seen */
	bool protocol; /* `check` would be applied, and was not */
	enum check check;
};

struct doubt rejudge_doubt(const struct retrial *retrial);
