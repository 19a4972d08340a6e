/*
 * Puts placeholders in the place of secrets, in a stream of bytes, however that is split into
 * pieces. It does no I/O, knows no protocol, and holds back at most needles_reach()
 * bytes, and never a line end or what precedes one.
 */
#pragma once

#include "gateway/worker/secrets/needles.h"

/* The owner sets the first three members, and zeroes the rest. */
struct masker {
	const struct needles *needles;
	secret_set secrets;
	/* For a stream whose length is fixed: a replacement is cut, or filled up with spaces. */
	bool keep_length;
	struct buffer held;
	/* Found besides, in this stream alone: a request's signature, in hex. May be NULL. */
	const struct needle *own;
};

/* Appends what can pass by now. */
void masker_add(struct masker *masker, struct cursor text, struct buffer *out);

/* The stream is complete: appends the rest. The masker can then take another. */
void masker_finish(struct masker *masker, struct buffer *out);

/* Appends a whole text, and leaves the masker's own stream alone. */
void masker_apply(const struct masker *masker, struct cursor text, struct buffer *out);

/* For a stream that broke off: what was held back may be half a secret, and never passes. */
void masker_free(struct masker *masker);
