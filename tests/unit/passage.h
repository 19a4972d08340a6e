/* A request's way through the worker, without its sockets: the search, the decision, the swap. */
#pragma once

#include "gateway/http/request.h"
#include "gateway/worker/secrets/rewrite.h"

/* As rewrite_request(), but for a denial *used is the secrets that were misused. */
static inline bool passage_try(const struct judge *judge, const struct rewrite *how,
			       bool verified_tls, const struct http_request *request,
			       struct buffer *out, secret_set *used)
{
	auto_with(rewrite_free_placeholders) struct placeholders found = { 0 };
	auto_overrides struct overrides overrides = { 0 };

	http_read_overrides(request, &overrides);
	rewrite_search(how->secrets, request, &found);
	*used = decision_make(judge, &(struct decision_request){ how->destination,
								 { request->method, request->path },
								 overrides,
								 verified_tls,
								 found.uses,
								 found.count })
			.misused;
	return !*used && rewrite_request(how, request, &found, out, used);
}
