/*
 * What OpenSSL reads from and writes to, for one peer's socket.
 *
 * A TLS record holds 16 KiB at most, and sending each by itself would wake the receiver for each.
 * So the kernel is told that more follows a large one, until a small one does or the turn ends.
 */
#pragma once

#include <openssl/types.h>

#include "base/buffer.h"

/* `tls` reads what `early` holds, which is taken, and then `fd`, which it never closes. */
void tls_socket_attach(SSL *tls, int fd, struct buffer *early);

/* Whether any of those early bytes are unread. */
bool tls_socket_has_early(const SSL *tls);

/* Lets the next write wait for what follows it, whatever its size. */
void tls_socket_expect_more(SSL *tls);

/* Sends what waits: before a socket is closed, and for all before the event loop sleeps. */
void tls_socket_push(SSL *tls);
void tls_socket_push_all(void);
