/*
 * The protocol check: what the client must send before any of its bytes are relayed. For a host
 * that is inspected, the two TLS handshakes follow.
 */
#pragma once

#include "gateway/proxy/conn.h"

/* Each is a stage, or enters one: see conn.h. */
bool opening_start(struct conn *conn);
bool opening_step(struct conn *conn);
bool opening_step_handshake(struct conn *conn);

/* Whether the connection may be relayed unchecked if it shows itself as neither TLS nor HTTP. */
bool opening_may_be_opaque(const struct conn *conn);
