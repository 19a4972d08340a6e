/*
 * What a request to a `sigv4` host says of its signature. Does no I/O.
 *
 * The sandbox's signature is never checked: the sandbox knows its placeholder keys, so a right one
 * proves nothing. What counts is the key id, which picks the secret, and the scope, which the
 * policy judges and which alone goes into the new signature. Beyond that the request must hold no
 * other credential that a server could prefer to ours.
 */
#pragma once

#include "gateway/http/http.h"
#include "policy/sigv4.h"

#define AWS_ALGORITHM "AWS4-HMAC-SHA256"
#define AWS_HEX_SIZE 64 /* of a digest or a signature */

struct aws_claim {
	char key_id[128 + 1];
	char scope[SIGV4_SCOPE_MAX + 1]; /* SERVICE/REGION */
	bool s3; /* or one of its kin, which sign as it does */
	bool stored; /* and serves objects as they were stored, which Object Lambda does not */
	char payload[AWS_HEX_SIZE + 1]; /* what is signed for the body; empty for its digest */
	bool signed_chunks, signed_trailer;
	bool form; /* its body has parameters, for aws_claim_check_form() */
	bool mints; /* its answer would hold credentials, for all that is known yet */
};

/* Each returns NULL, or a fixed phrase for why the request is not signed in a way that can pass. */

must_check const char *aws_claim_read(const struct http_request *request, struct aws_claim *claim);

/* For the whole body of a claim that has `form`. Settles `mints`. */
must_check const char *aws_claim_check_form(struct aws_claim *claim, struct cursor query,
					    struct cursor body);

/* Whether a parameter of this name belongs to the signature of a presigned URL. */
bool aws_claim_is_presigning(struct cursor name);
