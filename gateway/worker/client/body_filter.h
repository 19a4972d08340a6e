/*
 * Lets a check read, and change, a request's body as it streams, and hold the head back until it
 * has seen enough. The check sees no framing, so it is the same for every version of HTTP.
 */
#pragma once

#include "gateway/http/http.h"
#include "gateway/worker/verdict/attempt.h"

#define BODY_FILTER_WHOLE_MAX (96 << 20) /* for all bodies together that wait whole */

struct conn;

/* The first member of a check's own structure. The check sets the first group, and zeroes the rest.
 */
struct body_filter {
	/*
	 * Takes the next bytes, and appends what may leave. The `last` call has no bytes, and comes
	 * for an empty body too. A body that has a Content-Length must keep that length in all.
	 * Returns false if it has answered the client, or ended the connection.
	 */
	bool (*take)(struct body_filter *filter, struct conn *conn, struct cursor data, bool last,
		     struct buffer *out);
	void (*free)(struct body_filter *filter);
	size_t held; /* the memory that the check holds */
	/* While this is set, not a byte leaves, and take() may change the exchange's `head`. Clear
	 * it by `last`. */
	bool holds_head;

	struct buffer passed; /* what take() has appended, with its framing */
	uint64_t cleared; /* bytes at the start of conn->client.in that may leave */
	size_t whole; /* its share of BODY_FILTER_WHOLE_MAX */
	bool chunked, finished;
};

/*
 * For a check that passes nothing until it has the whole body, and leaves that out of `held`: takes
 * room for more of it, until it has left. False if there is none.
 */
must_check bool body_filter_make_room(struct body_filter *filter, size_t size);
void body_filter_give_room_back(struct body_filter *filter);

/* Gives the check the next piece of conn->client.in, which must not be empty. False as for take().
 */
must_check bool body_filter_data(struct conn *conn);

/* The same for a line of framing of `size` bytes, which http_body_frame() has taken. */
must_check bool body_filter_framing(struct conn *conn, size_t size);

/* Unless the head is held, puts a piece of what has passed back for conn_send(). */
void body_filter_release(struct conn *conn);

/* These two take NULL. */
size_t body_filter_held(const struct body_filter *filter);
void body_filter_free(struct body_filter *filter);
