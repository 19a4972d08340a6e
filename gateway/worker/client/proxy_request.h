/* A request to the proxy port, which names its destination: a tunnel, a new flow, or a refusal. */
#pragma once

#include "gateway/worker/client/conn.h"

/* As request_pass(), but a request that has to wait for a new flow is then read again. */
void proxy_request_handle(struct conn *conn, const struct http_request *request);

/* Logs a head that does not parse under the host that it seems to name. Returns true. */
bool proxy_request_refuse_malformed(struct conn *conn, const struct denial *denial);
