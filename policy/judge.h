/*
 * What the rules say. The worker, `policy explain` and `policy replay` all judge with these
 * functions, and a whole request through decision.h, so they cannot disagree. None allocates,
 * blocks or changes anything. The strings in a verdict live as long as the policy that gave it.
 */
#pragma once

#include "policy/policy.h"
#include "policy/reason.h"

#define JUDGE_CEILINGS_MAX 8
#define JUDGE_NO_LIMIT UINT64_MAX
#define JUDGE_LOG_DEFAULT (UINT64_C(4) << 30) /* holds where no `limit log` does */

struct judge {
	struct policy *policy;
	struct policy *ceilings[JUDGE_CEILINGS_MAX];
	size_t ceiling_count;
	bool audit;
	bool ask; /* --ask */
	/* What needs an approval passes, and the caller must heed the verdict's `asks` itself. */
	bool as_approved;
	/* It dials from a cluster's network, where an address rule opens its node as any other. */
	bool is_pod;
};

/* Layer 0 is the policy, and the ceilings follow. */
static inline struct policy *judge_policy_of(const struct judge *judge, size_t layer)
{
	return layer ? judge->ceilings[layer - 1] : judge->policy;
}

/* What the client must send, once the port's default and every `as=` are applied. */
enum check {
	CHECK_NONE, /* as=tcp */
	CHECK_SNIFF, /* TLS and HTTP are checked if the client opens with them */
	CHECK_TLS,
	CHECK_HTTP,
	CHECK_TLS_OR_HTTP, /* inspected, on a port that implies neither */
};

/* An `upload=` that applies. Flows with the same layer and pattern draw on the same budget. */
struct allowance {
	unsigned int layer; /* 0 for the policy, 1 + N for ceiling N */
	const char *pattern; /* canonical, without ports */
	uint64_t bytes;
};

struct verdict {
	enum reason reason; /* REASON_NONE if allowed */
	const char *rule; /* the origin of the rule that decided, or NULL */
	bool audit; /* only --audit let it through */
	/* The deciding rule of the policy, and of every ceiling, says `private`; with no port, on
	 * some. */
	bool private_allowed;
	bool asks; /* it needs an approval, and nothing else stands in its way */

	/* Only from judge_destination(), when it allows: */
	enum check check;
	bool inspect; /* TLS is opened, and each request goes to decision_make() */
	struct allowance allowances[1 + JUDGE_CEILINGS_MAX];
	size_t allowance_count;
};

struct judged_request {
	struct cursor method;
	struct cursor path; /* as it came, without the query */
	enum {
		UPGRADE_NONE,
		UPGRADE_WEBSOCKET,
		UPGRADE_OTHER,
	} upgrade;
};

enum limit {
	LIMIT_UPLOAD, /* bytes */
	LIMIT_CONNECTIONS,
	LIMIT_NAMES,
	LIMIT_LIFETIME, /* milliseconds */
	LIMIT_IDLE, /* milliseconds */
	LIMIT_LOG, /* bytes */
	/* Both are `limit rate`, and the amount's unit tells which. Only the first denies. */
	LIMIT_CONNECTION_RATE, /* a second */
	LIMIT_BYTE_RATE, /* a second, each way */
	LIMIT_COUNT,
};

/* A DNS question: is the name allowed on any port? */
struct verdict judge_name(const struct judge *judge, const struct name *name);

/*
 * A connection. A destination that is an address also passes the guard here; `own` holds the
 * host's addresses, and may be NULL.
 */
struct verdict judge_destination(const struct judge *judge, const struct destination *destination,
				 const struct ip_list *own);

/*
 * One address that an allowed name resolved to: the guard, `private` and address denials. With port
 * 0, as for a DNS question, it passes if it would on any port. Loopback passes for NAME_OF_HOST.
 */
struct verdict judge_address(const struct judge *judge, const struct destination *destination,
			     const struct ip *address, const struct ip_list *own);

/* One reading of a request. Where the destination is allowed and not inspected, any passes. */
struct verdict judge_request(const struct judge *judge, const struct destination *destination,
			     const struct judged_request *request);

/* A connection from outside to this port of the sandbox. --audit opens none. */
struct verdict judge_inbound(const struct judge *judge, uint16_t port);

/* Whether the policy and every ceiling let this secret go to this destination, in this header. A
 * parameter of the query is given as "?" and its name. */
bool judge_secret(const struct judge *judge, const char *secret,
		  const struct destination *destination, struct cursor header);

/* The same, in some header. */
bool judge_secret_anywhere(const struct judge *judge, const char *secret,
			   const struct destination *destination);

/* Appends the statement behind a verdict's `rule`. False if that is NULL. This one allocates. */
bool judge_quote_rule(const struct judge *judge, const char *rule, struct buffer *text);

/* The smallest that the policy or a ceiling sets, or JUDGE_NO_LIMIT. */
uint64_t judge_limit(const struct judge *judge, enum limit limit);
/* For JUDGE_NO_LIMIT, the default of `limit log`: the only one that a statement can raise. */
uint64_t judge_or_default(enum limit limit, uint64_t amount);
/* "upload" */
const char *judge_limit_name(enum limit limit);
/* The first of that name, or LIMIT_COUNT. */
enum limit judge_limit_named(struct cursor name);

/* The smallest `upload=` that applies, or JUDGE_NO_LIMIT. */
uint64_t judge_least_allowance(const struct verdict *verdict);

/* Calls back for each pattern that the policy or a ceiling inspects; `layer` is as above. */
void judge_each_inspected(const struct judge *judge,
			  void (*visit)(void *context, const struct pattern *pattern,
					unsigned int layer),
			  void *context);

/* Frees those of its layers that `kept` does not have in the same place. */
void judge_free_unshared(struct judge *judge, const struct judge *kept);

/* Frees the policy and the ceilings. */
void judge_free(struct judge *judge);
