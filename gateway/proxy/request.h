/* Decides what becomes of one HTTP request: a tunnel, a new flow, a refusal, or passage. */
#pragma once

#include "gateway/proxy/conn.h"

/* Longer paths are cut in the log. */
#define REQUEST_PATH_LOGGED 8192

/*
 * `request` lies at the start of conn->client.in. It is consumed unless it has to wait for a new
 * flow, and is then read again. If it passes, its head is queued and conn->exchange is under way.
 */
void request_handle(struct conn *conn, const struct http_request *request);

/* Refuses a proxy request that does not parse, under the host that it seems to name. Returns true.
 */
bool request_refuse_malformed(struct conn *conn, const struct denial *denial);
