/*
 * Streams the body of an exchange's request or response: its framing is checked, a request's passes
 * its filter if it has one (body_filter.h), and a response's its check for secrets (echo.h).
 */
#pragma once

#include "gateway/worker/client/conn.h"

/* What was wrong with a body. */
struct flaw {
	bool malformed;
	secret_set misused;
	const char *uncheckable;
};

/* Each passes a body, and then the end of its stream. IO_DONE means that all has been written. */
must_check enum io message_body_send(struct conn *conn, struct flaw *flaw);
must_check enum io message_body_receive(struct conn *conn, struct flaw *flaw);

/* For STAGE_RELAY: conn_receive() without a limit. It may end the connection. */
must_check enum io message_body_relay(struct conn *conn);
