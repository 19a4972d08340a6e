/* The certificates of inspection (RFC 5280). Each returns NULL if OpenSSL fails. */
#pragma once

#include <openssl/types.h>

#include "policy/policy.h"

/*
 * Self-signed, and good only for TLS servers that `patterns` match, or that lie below those. `key`
 * is of P-256. The result can be written out and can issue, but verifies nothing until it is read.
 */
must_check X509 *ca_make_root(const char *task, EVP_PKEY *key, const struct pattern *patterns,
			      size_t count);

must_check X509 *ca_make_leaf(X509 *root, EVP_PKEY *root_key, EVP_PKEY *key,
			      const struct destination *destination);
