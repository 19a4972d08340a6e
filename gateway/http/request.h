/* What a request says beyond the members of its structure. */
#pragma once

#include "gateway/http/http.h"
#include "policy/overrides.h"

/* destination_parse() for a URL's authority or a Host, where an empty port is the usual one. */
must_check bool http_parse_authority(struct cursor authority, uint16_t usual_port,
				     struct destination *to);

/* The Host field, or the target's authority, if it names a host other than `to`. Else NULL. */
const struct cursor *http_other_host(const struct http_request *request,
				     const struct destination *to);

/* Adds what its fields and its query offer in place of its method and its path. */
void http_read_overrides(const struct http_request *request, struct overrides *overrides);

/* Whether a head that parsed has a transfer coding besides chunked. */
bool http_is_compressed(const struct http_head *head);

/* For bytes that have parsed before. */
void http_parse_request_again(struct cursor input, struct http_request *request);

/* For the log: true if a method and a path were read, however the rest of the head turns out. */
must_check bool http_parse_request_line(struct cursor input, struct http_request *request);

/* Whether it does no harm to send it twice. */
bool http_is_repeatable(const struct http_request *request);

/* Whether a sound head has credentials that a server takes to hold for the whole connection. */
bool http_authenticates_connection(struct cursor head);
