/*
 * The task's CA, which lives only in this process's memory. There are two keys: the CA's, and one
 * that every leaf shares, so a new host costs one signature.
 */
#pragma once

#include <openssl/types.h>

#include "policy/policy.h"

#define TLS_LEAVES_MAX 256 /* cached; any other is signed again */

struct issuer;

/*
 * A new key, and a certificate that is name-constrained to `patterns`. OpenSSL takes half a
 * megabyte once it has made a key. So a `dormant` CA, which may never be used, is made by a child
 * process and kept as text until it is needed.
 */
must_check struct issuer *issuer_new(const char *task, const struct pattern *patterns, size_t count,
				     bool dormant, struct error *err);
/* Takes NULL. */
void issuer_free(struct issuer *issuer);

/* The CA's certificate as PEM. */
struct cursor issuer_certificate(const struct issuer *issuer);

/* Whether the CA was made for all that `pattern` matches, and for one destination. */
bool issuer_covers(const struct issuer *issuer, const struct pattern *pattern);
bool issuer_matches(const struct issuer *issuer, const struct destination *destination);

/* Gives `tls` a certificate for a destination that matches, and its key. */
must_check bool issuer_certify(struct issuer *issuer, const struct destination *destination,
			       SSL *tls);
