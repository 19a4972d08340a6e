/*
 * The two halves of TLS inspection: the task's own CA, which lives only in this process's memory,
 * and the verification of real servers. Both offer only HTTP/1.1. Nothing here opens a file or does
 * I/O: the caller gives each SSL its BIOs and drives the handshake.
 */
#pragma once

#include <openssl/types.h>

#include "policy/policy.h"

#define AUTHORITY_LEAVES_MAX 256 /* cached; any other is signed again */
#define AUTHORITY_MEMORY_MAX (40 << 20) /* no handshake may take authority_memory() past this */
#define AUTHORITY_MESSAGE_BURST 64 /* handshake messages from one peer, such as key updates... */
#define AUTHORITY_MESSAGE_RATE 10 /* ...which grow back by this many a second */

struct authority;

/*
 * A new key, and a certificate that is name-constrained to `patterns`. `roots` is PEM for verifying
 * servers; it is copied, and parsed when it is first needed. After this call, none here needs the
 * file system. It keeps OpenSSL from loading openssl.cnf, unless an earlier use already did.
 */
must_check struct authority *authority_new(const char *task, const struct pattern *patterns,
					   size_t count, struct cursor roots, struct error *err);
/* One with no CA and no key, which only verifies servers. It opens no file. NULL on failure. */
must_check struct authority *authority_new_verifier(struct cursor roots);
/* Takes NULL. */
void authority_free(struct authority *authority);

/* Appends the CA's certificate as PEM. */
void authority_certificate(const struct authority *authority, struct buffer *pem);

/* Whether the CA was made for all that `pattern` matches. False for a NULL authority. */
bool authority_covers(const struct authority *authority, const struct pattern *pattern);

/* In accept state, with a certificate for this destination. NULL if the CA does not cover it. */
must_check SSL *authority_accept(struct authority *authority,
				 const struct destination *destination);

/* In connect state. Its handshake fails unless the server proves to be this destination. */
must_check SSL *authority_connect(struct authority *authority,
				  const struct destination *destination);

/* Why a handshake of authority_connect() failed: a fixed phrase. */
const char *authority_failure(const SSL *tls);

/* The bytes that OpenSSL holds in this process, for all connections together. */
size_t authority_memory(void);
