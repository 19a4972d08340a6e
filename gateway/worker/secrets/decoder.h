/*
 * Undoes a body's content and transfer codings (RFC 9110 8.4.1) as it streams, a small piece at a
 * time, so that a body costs the same memory however far it expands. Does no I/O.
 */
#pragma once

#include "base/buffer.h"

#define DECODER_CODINGS_MAX 3
#define DECODER_PIECE_SIZE 16384

/* Zeroed, it has no coding. */
struct decoder {
	struct inflater *codings[DECODER_CODINGS_MAX];
	size_t count;
};

/* Takes the codings in the order in which they were applied. False for one that it cannot undo. */
must_check bool decoder_add_coding(struct decoder *decoder, struct cursor name);

/* For a decoder that has a coding, and whose last step was PARSE_MORE. */
void decoder_feed(struct decoder *decoder, struct cursor coded);

/* PARSE_DONE: it did one piece of work, and appended at most that piece. PARSE_MORE: feed it. */
must_check enum parse decoder_step(struct decoder *decoder, struct buffer *out);

/* Whether the body may end here. */
bool decoder_is_complete(const struct decoder *decoder);

/* The memory that it holds. */
size_t decoder_held(const struct decoder *decoder);

void decoder_free(struct decoder *decoder);
