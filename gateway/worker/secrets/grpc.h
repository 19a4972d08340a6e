/*
 * Masks a body of gRPC's messages, each a flag, a length of four bytes and that many bytes.
 * gRPC-Web and Connect's streams have the same form. Does no I/O.
 *
 * Lengths inside a message cannot be known, so a replacement is as long as what it replaces.
 * Nothing waits past a message's end. One that is compressed is read whole, and passes
 * uncompressed.
 */
#pragma once

#include "gateway/worker/secrets/decoder.h"
#include "gateway/worker/secrets/masker.h"

#define GRPC_INFLATED_MAX (4 << 20) /* which is what its clients take by default */

/* The owner gives `decoder` the messages' coding, adds the body to `in`, and zeroes the rest. */
struct grpc {
	struct buffer in;
	struct decoder decoder;
	bool in_message;
	uint8_t flags;
	uint32_t left;
	struct buffer inflated;
};

/*
 * PARSE_DONE: it did one piece of work, and appended what can pass. PARSE_MORE: it needs input.
 * PARSE_INVALID sets *problem.
 */
must_check enum parse grpc_step(struct grpc *grpc, struct masker *masker, struct buffer *out,
				const char **problem);

/* Whether the body may end here. */
bool grpc_is_complete(const struct grpc *grpc);

/* These two take NULL. */
size_t grpc_held(const struct grpc *grpc);
void grpc_free(struct grpc *grpc);
