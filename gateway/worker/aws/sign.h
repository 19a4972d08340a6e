/* AWS Signature Version 4, made anew with the real keys. Does no I/O. */
#pragma once

#include <time.h>

#include "gateway/shared/aws_keys.h"
#include "gateway/worker/aws/claim.h"

#define AWS_DIGEST_SIZE 32

struct aws_hex {
	char text[AWS_HEX_SIZE + 1];
};

/* A chain of signatures: a head's, and then those of its body's chunks. Wipe it after use. */
struct aws_signer {
	uint8_t key[AWS_DIGEST_SIZE]; /* good for one day, region and service */
	char time[sizeof("20130524T000000Z")];
	char scope[SIGV4_SCOPE_MAX + sizeof("20130524//aws4_request")];
	struct aws_hex last; /* signature */
};

struct aws_hex aws_digest(struct cursor bytes);

/*
 * `head` is the sound head that `claim` was read from, as it is to leave, and claim->payload is
 * set. Appends it with the sandbox's signature replaced, dated `now` whatever the sandbox said.
 */
void aws_sign_head(struct aws_signer *signer, const struct aws_keys *keys,
		   const struct aws_claim *claim, time_t now, struct cursor head,
		   struct buffer *out);

/* Each sets signer->last. `trailers` has a line "name:value\n" for each. */
void aws_sign_chunk(struct aws_signer *signer, struct cursor data);
void aws_sign_trailers(struct aws_signer *signer, struct cursor trailers);
