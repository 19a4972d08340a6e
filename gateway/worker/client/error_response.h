/*
 * The gateway's own last word on a connection, and a close that lets the client read it. Each of
 * the first three closes the flow, enters STAGE_ANSWER and returns true.
 */
#pragma once

#include "gateway/worker/client/conn.h"

/* A 403, or a 400, for a denial that has been logged. `request` may be NULL. */
bool error_response_denial(struct conn *conn, const struct denial *denial,
			   const struct judged_request *request);

/* A 502 or a 504. `error` is a word of the log's. */
bool error_response_failure(struct conn *conn, const char *error, const char *detail);

/* No answer of ours: the server's was the last. */
bool error_response_nothing(struct conn *conn, const char *error, const char *detail);

bool error_response_step(struct conn *conn);
void error_response_time_out(struct conn *conn);
