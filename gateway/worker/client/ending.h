/*
 * Whether the way that a connection ends is a failure, which is what `error` in its `close` says.
 *
 * A reset need not be one. A program that closes a socket with bytes unread sends a reset, and TLS
 * nearly always leaves some: the other side's closing alert. In bytes that we only relay we see no
 * requests, so we go by who spoke last and by whether anything was left undelivered.
 */
#pragma once

#include "gateway/worker/client/conn.h"

/* STAGE_RELAY, given how each direction stands. Returns true if it has ended the connection. */
bool ending_step(struct conn *conn, enum io up, enum io down);

/* Ends a relay whose time after a reset is up, or a connection with a peer that has gone. */
void ending_give_up(struct conn *conn, const char *detail);

/* STAGE_HTTP: ends the connection of a client that has left between two exchanges. */
bool ending_lose_idle_client(struct conn *conn, bool by_reset);

/* Whether the connection is between two exchanges, so that closing it cuts nothing short. */
bool ending_is_idle(const struct conn *conn, uint64_t quiet_ms);
