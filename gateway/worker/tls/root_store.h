/*
 * OpenSSL 3.0 takes some 40 ms to parse a machine's roots, and a task needs one or two of them. So
 * only their names are read at first, and a root is parsed once a server's chain names it.
 */
#pragma once

#include <openssl/types.h>

#include "base/cleanup.h"
#include "base/cursor.h"

struct root_store;

/*
 * Makes `context` trust the certificates in `pem`. One that cannot be read is not trusted, and does
 * not hide those after it. The store must outlast the context's handshakes.
 */
must_check struct root_store *root_store_new(SSL_CTX *context, struct cursor pem);
/* Takes NULL. */
void root_store_free(struct root_store *store);
