/*
 * A client of a published port. As in every connection, `client` is the side in the sandbox and
 * the flow's `server` the side outside, though here the outside called. So the budgets, the limits
 * and the relay are those of any flow.
 *
 *	accept, judge, log --> INBOUND --> RELAY
 *
 * INBOUND dials each of inbound_ways until one is not refused.
 */
#pragma once

#include "gateway/worker/client/conn.h"

/* Takes fd. */
void inbound_begin(struct conn *conn, int fd, const union ip_socket *from, uint16_t port);

/* STAGE_INBOUND. */
bool inbound_step(struct conn *conn);
