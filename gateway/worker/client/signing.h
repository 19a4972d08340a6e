/*
 * A request to a host of a `sigv4` secret, from its claim to its new signature. Most are signed as
 * their head passes. Services other than S3 sign a digest of the body that no field states, so
 * there the head and its verdict wait for the whole body.
 */
#pragma once

#include "gateway/worker/aws/claim.h"
#include "gateway/worker/client/conn.h"
#include "gateway/worker/secrets/rewrite.h"

/* Zeroed is a request to any other host. */
struct signing {
	const struct secret *secret; /* whose placeholder is the key id, or NULL */
	const char *not_signed; /* for decision_make() */
	struct aws_claim claim;
};

/* Also turns that placeholder's uses among those `found` into one, which is for its scope. */
void signing_read(struct signing *signing, const struct flow *flow,
		  const struct http_request *request, struct placeholders *found);

/* For a request that has a secret, and that the policy allows: why it cannot be signed all the
 * same, if so. */
struct denial signing_check(const struct signing *signing, const struct http_request *request,
			    bool is_push);

/* Whether request_settle() will follow. */
bool signing_awaits_body(const struct signing *signing);

/* In place of exchange_queue_head(), for a request that has a secret. */
void signing_queue_head(const struct signing *signing, struct conn *conn,
			const struct http_request *request, struct cursor head);
