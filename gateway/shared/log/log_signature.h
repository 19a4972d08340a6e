/*
 * Signatures on `checkpoint` and `end` records.
 *
 * `signature` is a record's last member, and `prev` comes just before it. Its value is 128 hex
 * digits: Ed25519 over SIGNATURE_CONTEXT, the 16 characters of the task_id, and the 32 bytes of the
 * SHA-256 of the line up to, and without, `,"signature":`. The monitor puts in the task_id itself,
 * so a worker can get nothing signed for another task.
 */
#pragma once

#include <openssl/types.h>

#include "base/cursor.h"

#define SIGNATURE_CONTEXT "outgate log 1\n"
#define SIGNATURE_SIZE 64
#define SIGNATURE_DIGEST_SIZE 32

/* Ed25519 keys in PEM. */
must_check EVP_PKEY *signature_load_private(const char *path, struct error *err);
must_check EVP_PKEY *signature_load_public(const char *path, struct error *err);

must_check bool signature_make(EVP_PKEY *key, const char *task_id,
			       const uint8_t digest[SIGNATURE_DIGEST_SIZE],
			       uint8_t signature[SIGNATURE_SIZE]);
must_check bool signature_check(EVP_PKEY *key, const char *task_id,
				const uint8_t digest[SIGNATURE_DIGEST_SIZE],
				const uint8_t signature[SIGNATURE_SIZE]);

/* SHA-256, as the chain and the signatures use it. */
void signature_digest(struct cursor bytes, uint8_t digest[SIGNATURE_DIGEST_SIZE]);
