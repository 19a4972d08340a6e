/* Decides what becomes of one HTTP request: a tunnel, a new flow, a refusal, or passage. */
#pragma once

#include "gateway/worker/client/conn.h"

/*
 * `request` lies at the start of conn->client.in. It is consumed unless it has to wait for a new
 * flow, and is then read again. If it passes, its head is queued and conn->exchange is under way.
 */
void request_handle(struct conn *conn, const struct http_request *request);

/* For the https:// request that has waited for our handshake with its server. Returns true. */
bool request_resume(struct conn *conn);

/* Before a flow is closed: logs the request whose record still waits, if there is one. */
void request_abandon(struct conn *conn);

/* What a body filter has learnt of a request whose head it holds, and whose verdict has waited. */
struct settlement {
	struct cursor head; /* as the client sent it */
	const struct strings *refs; /* of a push */
	struct denial denial; /* the filter's own, if any; then the verdict */
	const char *refused_ref; /* set with the verdict: one of `refs`, or NULL */
};

/* Judges it again and logs it. The filter answers a denial. False if the connection has ended. */
must_check bool request_settle(struct conn *conn, struct settlement *settlement);

/* After a reload: whether every reading of the request that is under way is still allowed. */
bool request_judge_again(const struct conn *conn);

/* Each of these two logs and answers a denial, and returns true. */

/* For bytes to conn->flow.to that are no request's head. */
bool request_refuse_unread(struct conn *conn, const struct denial *denial, secret_set secrets);

/* For what does not parse. A proxy request is logged under the host that it seems to name. */
bool request_refuse_malformed(struct conn *conn, const char *problem);
