/* Which rules of a policy decide a series of attempts, which could be narrower, and which can go.
 */
#pragma once

#include "base/map.h"
#include "policy/analysis/suggest.h"
#include "policy/decision.h"

#define USAGE_NARROWER_MAX 8 /* statements in place of one */
#define USAGE_SHARED_MAX 200000

struct usage_hits {
	uint64_t count, tasks;
	int64_t last;
};

struct rule_usage {
	struct usage_hits hits;
	/* Look-ups, and connections whose requests are judged: another rule may allow them too. */
	struct usage_hits shared;
	bool needed; /* by an attempt, even if it has no hit */
	bool unseen; /* it may have allowed requests that the log does not show */
	bool is_rule, expired, unused;
	const char *line; /* the origin of the line to remove: its own, or a `use` line */
	const char *kept; /* why a rule without a hit is not unused */
	struct usage *places; /* one more than USAGE_NARROWER_MAX stands for many */
	size_t place_count;
};

struct policy_usage {
	struct judge judge; /* owns the policy */
	struct rule_usage *rules; /* by the index of the statement */
	struct origin_index *origins;
	struct map shared; /* of struct shared_attempt */
	int64_t first; /* of the attempts' times */
};

struct shared_attempt {
	const char *key;
	struct destination to;
	int64_t time;
	size_t rule;
	bool private;
};

struct usage_attempt {
	struct destination to; /* port 0 for a look-up */
	int64_t time, last_time;
	uint64_t count;
	uint8_t **task; /* points to NULL at a task's first attempt; the caller frees it after the
			   last */
	bool opaque; /* the log shows its requests in part, or not at all */
};

/* Takes the policy. */
void usage_init(struct policy_usage *usage, struct policy *policy);
void usage_free(struct policy_usage *usage);

/* A look-up or a connection. */
void usage_add_destination(struct policy_usage *usage, const struct usage_attempt *attempt);
/* One that the name led to. True if the policy does not deny it by a rule. */
bool usage_add_address(struct policy_usage *usage, const struct usage_attempt *attempt,
		       const struct ip *address);
void usage_add_request(struct policy_usage *usage, const struct usage_attempt *attempt,
		       const struct decision_request *request);
void usage_add_secret(struct policy_usage *usage, const struct usage_attempt *attempt,
		      struct cursor secret);

/* The index of the statement behind a verdict's `rule`. */
size_t usage_find_rule(const struct policy_usage *usage, const char *origin);

/*
 * After the last attempt. The rules that it marks `unused` can go all together: no attempt's
 * verdict changes, no `expect` fails, and nothing opens.
 */
must_check int usage_find_unused(struct policy_usage *usage, struct error *err);

/* Adds statements that allow less than the rule and all that it was used for, if there are any. */
void usage_propose(struct policy_usage *usage, size_t index, struct strings *narrower);
