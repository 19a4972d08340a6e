/*
 * Closes a socket in order. One that still has much to send, or whose server has yet to answer our
 * end, is kept until that is done: left to the kernel, it would be nobody's memory and nobody's
 * port.
 */
#pragma once

#include "gateway/worker/io/peer.h"

/* Takes peer->fd. */
void linger_close(struct peer *peer);

/* How many dialled sockets are kept. */
size_t linger_dialled(void);

/* The bytes that the kernel has not sent once yet, or had not when the connection broke. */
size_t linger_unsent(int fd);
