/*
 * What tasks did at one host and port, and the narrowest statements that cover it. No request
 * rule, option or secret is ever wider than in a policy that the tasks ran under.
 */
#pragma once

#include "policy/judge.h"

/* More paths than this, under one method and one logged pattern, become a prefix. */
#define SUGGEST_PATHS_MAX 8
#define SUGGEST_GROUPS_MAX 1024

/* Zeroed, with a destination, is unused. */
struct usage {
	struct destination to;
	uint64_t connections;
	uint64_t audited; /* of those, the ones that only --audit let through */
	uint64_t approved; /* and those that only an approval did */
	bool private; /* it needed a private address */

	bool opaque; /* some flow was not inspected, so its requests may be unknown */
	enum check check;
	uint64_t upload;
	int64_t end; /* the latest of the rules that allowed it */
	struct request_group *groups;
	size_t group_count;
	struct strings secrets; /* statements */
	struct strings denies; /* those with methods or paths, which a prefix might else open */
};

/* `policy` is the one that allowed it. */
void suggest_add_connections(struct usage *usage, const struct policy *policy, uint64_t count,
			     bool audited);
/*
 * `inexact` says that the path is not quite the one sent, so that the logged rule is not narrowed.
 * Fails past SUGGEST_GROUPS_MAX kinds of request.
 */
must_check int suggest_add_request(struct usage *usage, const struct policy *policy,
				   const struct judged_request *request, bool inexact,
				   struct error *err);
void suggest_add_secret(struct usage *usage, const struct policy *policy, struct cursor secret);

/*
 * Calls back for each statement, in a fixed order, with the number of requests that it covers, or 0
 * if it is no request rule. There is none for an inspected host that was sent no allowed request.
 */
void suggest_each_statement(struct usage *usage,
			    void (*visit)(void *context, const char *statement, uint64_t requests),
			    void *context);

void suggest_free(struct usage *usage);

/* Appends "limit upload 50MB". */
void suggest_format_limit(enum limit limit, uint64_t amount, struct buffer *out);
