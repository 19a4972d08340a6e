/* The `response` record: a server's refusal, which would otherwise look like success. */
#pragma once

#include "gateway/worker/client/conn.h"

/* For each head. Those of 400 and above are logged, within the bounds that denials have. */
void response_record_add(struct conn *conn, const struct http_response *response);

/* For a call of gRPC's whose trailers say that it has failed. */
void response_record_add_grpc(struct conn *conn, uint8_t grpc_status);
