/* The leads that say that a log cannot be trusted. They rank before all others. */
#pragma once

#include "gateway/tools/log/findings/fleet.h"
#include "gateway/tools/log/read/verify.h"

/* `evidence` is copied. VERIFY_CUT with a task is the kind `missing_end`. */
struct lead tampering_lead(enum verify_status status, struct profile *task,
			   struct watch_place place, const char *evidence);

/* Adds one for each fault that the verifier knows so far, but for tasks that have no end. */
void tampering_gather(const struct verifier *verifier, const struct fleet *fleet,
		      struct leads *leads);

/*
 * In a large fleet tasks are killed all the time, and many run while their logs are copied. Where
 * that explains a `missing_end`, and its task has no other high lead, it becomes medium. The
 * fleet must have been judged.
 */
void tampering_weigh_ends(const struct fleet *fleet, struct leads *leads);
