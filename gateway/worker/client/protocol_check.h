/*
 * The protocol check: what the client must send before any of its bytes are relayed. For a host
 * that is inspected, the two TLS handshakes follow. A proxy request for an https:// URL needs only
 * the one with the server.
 */
#pragma once

#include "gateway/worker/client/conn.h"

/* Each is a stage, or enters one: see conn.h. */
bool protocol_check_start(struct conn *conn);
bool protocol_check_step(struct conn *conn);
bool protocol_check_step_handshake(struct conn *conn);

bool protocol_check_has_room_for_tls(const struct proxy *proxy);
/* For a proxy request that waits in conn->client.in, on a flow that has carried nothing. */
bool protocol_check_start_own_tls(struct conn *conn);

/* Whether the connection may be relayed unchecked if it shows itself as neither TLS nor HTTP. */
bool protocol_check_may_be_opaque(const struct conn *conn);

/* Before the server's handshake has begun. */
void protocol_check_offer_http2(struct flow *flow);
