/*
 * The TLS sessions of verified servers, one for each host and port, so that the next handshake
 * needs no certificate (RFC 8446 2.2, RFC 5077). No early data is sent, since that can be replayed.
 */
#pragma once

#include <openssl/types.h>

#include "policy/terms/name.h"

#define RESUMPTION_MAX 64 /* the oldest makes way */
/* From the handshake that verified the server, however often its session is renewed. */
#define RESUMPTION_MS 600000

/*
 * For an SSL of tls_context_connect(), before its handshake. `to` must outlast it. False if there
 * is no session to offer. Without this call, the SSL's own session is not kept either.
 */
bool resumption_offer(SSL *tls, const struct destination *to);

/* After a handshake that failed. */
void resumption_forget(const struct destination *to);
