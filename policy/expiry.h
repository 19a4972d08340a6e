/*
 * A policy is judged at one time, which is that of its sealing until it is set. No verdict reads a
 * clock, so all between two calls here agree, and a log can be judged as of each record.
 */
#pragma once

#include "policy/judge.h"
#include "policy/terms/until.h"

/* Returns whether a rule has ended, or come back. */
bool expiry_set_time(struct policy *policy, int64_t time);

/* The first end of a rule after the policy's time, or UNTIL_NEVER. */
int64_t expiry_next(const struct policy *policy);

/* The same two for a policy, which may be NULL, and its ceilings. */
bool expiry_set_judge(const struct judge *judge, int64_t time);
int64_t expiry_next_of_judge(const struct judge *judge);

/*
 * For a running task: to the clock's time, but never before one that this process has seen. So a
 * clock that is set back revives no rule, not even after a reload.
 */
bool expiry_catch_up(const struct judge *judge);
