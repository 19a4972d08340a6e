/*
 * HTTP/1.x on a connection, one exchange at a time. A request's body and its response stream side
 * by side, but the next request is not looked at until both are through. So the server never holds
 * a byte beyond the request that was judged, and only a 101 to that request can turn the connection
 * into a relay.
 *
 * Either side may be a stream of HTTP/2, which reads and writes as HTTP/1.1: see http2_stream.h.
 *
 * A response passes unread, unless its host could repeat a secret: see echo.h.
 */
#pragma once

#include "gateway/worker/client/body_filter.h"
#include "gateway/worker/io/peer.h"

/* Zeroed, it awaits a request. */
struct exchange {
	enum {
		REQUEST_AWAITED,
		REQUEST_BODY,
		REQUEST_SENT,
		REQUEST_BROKEN_OFF, /* by either side, in mid-body */
	} request;
	enum {
		RESPONSE_AWAITED,
		RESPONSE_BODY,
		RESPONSE_SWITCHED,
	} response;
	enum {
		VERDICT_QUEUED,
		VERDICT_AWAITED,
		VERDICT_WRITTEN,
	} verdict : 8; /* in the log */
	bool to_head, last, until_close, accepted, answered;
	bool unlogged; /* its request waits for a flow, or for its body, and has no record yet */
	bool client_leaves; /* it has said `Connection: close`, which the server is not told */
	bool head_paced; /* `limit rate` has been charged for the head */
	uint8_t upgrade; /* as in struct judged_request */
	size_t scanned; /* of the head that is awaited */
	struct buffer head; /* as it is to leave, until conn_send_head() lets it */
	size_t head_size; /* as the sandbox sent it; 0 once it has left */
	struct http_body request_body, response_body;
	struct buffer judged; /* the request under way, if request.c may need it again */
	struct echo *echo; /* NULL unless the response is checked for secrets */
	struct body_filter *filter; /* NULL, or set before exchange_queue_head(); owned */
};

/* A stage: see conn.h. */
bool exchange_step(struct conn *conn);

/* After a reload: whether the exchange that is under way may go on. */
bool exchange_judge_again(const struct conn *conn);

/* Keeps `head`, which is the request's as it is to leave, for conn_send_head(). */
void exchange_queue_head(struct conn *conn, const struct http_request *request, struct cursor head);

/* The bytes in its buffers. */
size_t exchange_held(const struct exchange *exchange);

/* Leaves it awaiting a request. */
void exchange_free(struct exchange *exchange);
