/*
 * Signs an `aws-chunked` body again, chunk by chunk. A signature stands before its chunk, so each
 * chunk waits until it is whole. Only signatures change, so the body keeps its length. Does no I/O.
 *
 *	SIZE;chunk-signature=HEX CRLF DATA CRLF		any number of times
 *	0;chunk-signature=HEX CRLF
 *	NAME:VALUE CRLF ... x-amz-trailer-signature:HEX CRLF	if the claim has a signed trailer
 *	CRLF
 */
#pragma once

#include "gateway/worker/aws/sign.h"

#define AWS_CHUNK_MAX (4 << 20)

/* The owner sets the first two members, and zeroes the rest. */
struct aws_chunks {
	struct aws_signer signer;
	bool has_trailer; /* cleared once that is signed */
	bool past_data;
	size_t trailer_size;
	struct buffer held, trailers;
};

/* Appends what can pass by now. False if the body is malformed, or a chunk too large. */
must_check bool aws_chunks_add(struct aws_chunks *chunks, struct cursor data, struct buffer *out);

/* Whether the body may end here. */
bool aws_chunks_are_complete(const struct aws_chunks *chunks);

void aws_chunks_free(struct aws_chunks *chunks);
