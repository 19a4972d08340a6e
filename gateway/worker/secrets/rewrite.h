/*
 * The changes that outgate makes to a request: a secret's placeholder, a proxy request's hop-by-hop
 * parts, an upgrade that we do not take, a missing Host, and the plain spelling of its version and
 * framing. Does no I/O.
 */
#pragma once

#include "gateway/http/http.h"
#include "gateway/shared/secret.h"
#include "policy/decision.h"

#define REWRITE_HEAD_MAX (2 * HTTP_HEAD_MAX)

struct rewrite {
	const struct secrets *secrets;
	const struct destination *destination;
	bool for_proxy; /* it was sent to us as a proxy */
	bool drop_upgrade; /* its offer of another protocol is not passed on */
	bool drop_close; /* nor is the `Connection` of a request that `just_closes` */
};

/* Where the placeholders stand in a head. Zeroed is empty. */
struct placeholders {
	struct secret_use *uses; /* for decision_make(), numbered as in a secret_set */
	size_t count;
	secret_set in_value[HTTP_FIELDS_MAX];
	secret_set in_query;
	char *parameters; /* a copy of the query, with "?" before each, for `uses` */
};

void rewrite_search(const struct secrets *secrets, const struct http_request *request,
		    struct placeholders *found);
void rewrite_free_placeholders(struct placeholders *found);

/*
 * Only for a request that decision_make() allowed with these placeholders. Appends the head as it
 * is to leave, and sets *used to the secrets that were put in. If they would grow it beyond
 * REWRITE_HEAD_MAX, it appends nothing and returns false.
 */
must_check bool rewrite_request(const struct rewrite *how, const struct http_request *request,
				const struct placeholders *approved, struct buffer *out,
				secret_set *used);

/* The secrets whose placeholders stand anywhere in a head: for CONNECT, which is never passed on.
 */
secret_set rewrite_find_placeholders(const struct secrets *secrets,
				     const struct http_request *request);

/* The same for a chunk's line or a trailer, with its end. No secret is ever put in there. */
secret_set rewrite_find_in_framing(const struct secrets *secrets, struct cursor line);
