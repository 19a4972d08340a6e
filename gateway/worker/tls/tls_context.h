/*
 * The two halves of TLS inspection: TLS to clients, under the task's own CA (issuer.h),
 * and the verification of real servers. Nothing here opens a file or does
 * I/O: the caller gives each SSL its BIOs and drives the handshake.
 */
#pragma once

#include <openssl/types.h>

#include "gateway/worker/tls/issuer.h"
#include "gateway/worker/tls/root_bundle.h"

#define TLS_MEMORY_MAX (40 << 20) /* no handshake may take tls_memory() past this */
#define TLS_MESSAGE_BURST 64 /* handshake messages from one peer, such as key updates... */
#define TLS_MESSAGE_RATE 10 /* ...which grow back by this many a second */

struct tls_context;

/*
 * A CA, as from issuer_new(). `roots` are for verifying servers; they are read when they are first
 * needed, and must last until then. After this call, none here needs the file system. It keeps
 * OpenSSL from loading openssl.cnf, unless an earlier use already did.
 */
must_check struct tls_context *tls_context_new(const char *task, const struct pattern *patterns,
					       size_t count, bool dormant,
					       const struct bundle *roots, struct error *err);
/* One with no CA and no key, which only verifies servers. It opens no file. NULL on failure. */
must_check struct tls_context *tls_context_new_verifier(struct cursor roots);
/* Takes NULL. */
void tls_context_free(struct tls_context *tls_context);

/* Appends the CA's certificate as PEM. */
void tls_context_certificate(const struct tls_context *tls_context, struct buffer *pem);

/* Whether the CA was made for all that `pattern` matches. Takes NULL. */
bool tls_context_covers(const struct tls_context *tls_context, const struct pattern *pattern);

/* In accept state, with a certificate for this destination. NULL if the CA does not cover it. */
must_check SSL *tls_context_accept(struct tls_context *tls_context,
				   const struct destination *destination);

/* In connect state. Its handshake fails unless the server proves to be this destination. */
must_check SSL *tls_context_connect(struct tls_context *tls_context,
				    const struct destination *destination);

/* Does now some milliseconds of the work that the first connection would wait for. */
void tls_context_prepare(struct tls_context *tls_context);

/* For such an SSL, which otherwise offers only HTTP/1.1, before its handshake. */
void tls_context_offer_http2(SSL *tls);

/* Once the server's side has had the ClientHello. Empty if ALPN has agreed on none. */
struct cursor tls_context_protocol(const SSL *tls);
bool tls_context_chose_http2(const SSL *tls);

/* Why a handshake of tls_context_connect() failed: a fixed phrase. */
const char *tls_context_failure(const SSL *tls);

/* The bytes that OpenSSL holds in this process, for all connections together. */
size_t tls_memory(void);
/* OpenSSL takes an allocator only before its first allocation. */
void tls_memory_start(void);
