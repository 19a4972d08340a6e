/*
 * A push where `push=` applies. Its head and its verdict wait until all its commands are read, so
 * nothing of a refused push leaves. git gets the refusal in its own protocol, once it has sent all.
 */
#pragma once

#include "gateway/worker/client/conn.h"

/* In place of exchange_queue_head(). request_settle() will follow. */
void git_push_queue_head(struct conn *conn, const struct http_request *request, struct cursor head);

/* The refs that the connection's request has named so far; NULL if it is no such push. */
const struct strings *git_push_refs(const struct conn *conn);
