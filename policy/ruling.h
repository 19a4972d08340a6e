/* What one policy, on its own, says of a place and a port: "Which rule decides" in the manual. */
#pragma once

#include "policy/store.h"

struct ruling {
	const struct statement *deny; /* the most specific that matches, of the whole connection */
	const struct statement *request_deny; /* one with methods or paths */
	const struct statement *allow; /* the first of those that tie; set even under a deny */
	const struct statement *live; /* the first of them that has not expired */
	const struct statement *expired; /* an allow that would have decided */
	const struct statement *ask; /* the most specific, unless `allow` is as specific */
	const struct statement *secret; /* one that may be sent here */
	const struct statement *budget; /* the peer with the smallest `upload=` */
	const struct statement *peers; /* the first allow of the deciding pattern on this port */
	bool listed; /* an allow matches the host, on some port */
	bool listed_private; /* and one of those says `private` */
	bool inspect; /* one of the ties asks for it, or `request_deny` */
	bool narrow; /* the ties name methods or paths, and plain rules yield to them */
	unsigned int shape; /* of the pattern that decided */
	unsigned int port;
	unsigned int end; /* every port from `port` to just below this has the same ruling */
};

struct ruling ruling_find(const struct policy *policy, const struct place *place,
			  unsigned int port);
/* The same for one host and its port. */
struct ruling ruling_for(const struct policy *policy, const struct destination *to);

/*
 * The tie after this one, or NULL. The first is ruling->allow. One that has expired lists no
 * request, but what it restricts stays so.
 */
const struct statement *ruling_next_tie(const struct ruling *ruling, const struct statement *tie);

/*
 * The peers are the ties, and the plain rules that yield to them only for being plain. Those add no
 * request, but their `upload=` holds. With `peer` NULL, returns the first; NULL after the last.
 */
const struct statement *ruling_next_peer(const struct ruling *ruling, const struct statement *peer);

/* The first tie that has `push=`, which then narrows every push; or NULL. */
const struct statement *ruling_first_push(const struct ruling *ruling);

static inline bool ruling_allows(const struct ruling *ruling)
{
	return ruling->allow && !ruling->deny && !ruling->ask;
}

/* The rule's `as=`, or else the port's default. `rule` may be NULL. */
enum check ruling_check(const struct statement *rule, unsigned int port);

/* Sets *rule to the tie that allows the request, if one does. */
enum reason ruling_judge_request(const struct ruling *ruling, const struct judged_request *request,
				 const struct statement **rule);

/* Sets *rule to the `deny` that a server could take the request to match, if there is one. */
enum reason ruling_deny_request(const struct policy *policy, const struct place *place,
				unsigned int port, const struct judged_request *request,
				const struct statement **rule);

/* Whether a `secret` line lets it go there. `header` is a slot, or NULL for any one. */
bool ruling_sends_secret(const struct policy *policy, const struct place *place, unsigned int port,
			 const char *secret, const struct cursor *header);

/* Whether one rule names the request's method, path and upgrade, however ambiguous the path is. */
bool ruling_lists_request(const struct statement *rule, const struct judged_request *request);
