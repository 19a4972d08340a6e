/* Judges and logs one HTTP request on its flow, and refuses it or lets it pass. */
#pragma once

#include "gateway/worker/client/conn.h"

/*
 * `request` lies at the start of conn->client.in. If it passes, it is consumed, its head is queued
 * and conn->exchange is under way.
 */
void request_pass(struct conn *conn, const struct http_request *request);

/* Why this flow cannot carry the request, whatever the rules say. */
struct denial request_check_form(const struct conn *conn, const struct http_request *request);

/* Logs and answers the denial of a request that has not been judged. */
void request_refuse(struct conn *conn, const struct http_request *request, struct denial denial,
		    secret_set secrets);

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

/* The request that is under way, if it is remembered. `overrides` is for overrides_load(). */
must_check bool request_recall(const struct conn *conn, struct judged_request *request,
			       struct cursor *overrides);

/* After a reload: whether every reading of the request that is under way is still allowed. */
bool request_judge_again(const struct conn *conn);

/* Each of these two logs and answers a denial, and returns true. */

/* For bytes to conn->flow.to that are no request's head. */
bool request_refuse_unread(struct conn *conn, const struct denial *denial, secret_set secrets);

/* For what does not parse. */
bool request_refuse_malformed(struct conn *conn, const char *problem);
