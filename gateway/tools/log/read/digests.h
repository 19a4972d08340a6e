/* A fingerprint of each of a task's lines, by `seq`, in 14 bytes a record. Zeroed is empty. */
#pragma once

#include "base/map.h"
#include "gateway/shared/log/log_signature.h"

#define DIGESTS_PER_BLOCK 32

struct digest {
	uint64_t print; /* 0 if nothing is known */
	uint32_t line; /* where the record stands; 0 if only the next one's `prev` has told of it */
} __attribute__((packed));

struct digest_block {
	const char *key;
	uint64_t first; /* the `seq` of items[0] */
	struct digest items[DIGESTS_PER_BLOCK];
};

struct digests {
	struct map blocks;
	struct digest_block *recent;
};

/* A SHA-256 in 64 bits, under a key of this process's, so that no forger can aim at a match. */
uint64_t digests_print(const uint8_t sha256[SIGNATURE_DIGEST_SIZE]);

/* Adds it, zeroed, if need be. */
struct digest *digests_at(struct digests *digests, uint64_t seq);

/* The line of that record, or 0. */
uint64_t digests_line(const struct digests *digests, uint64_t seq);

/* The lowest `seq` from this one on that has a line, or UINT64_MAX. */
uint64_t digests_next(const struct digests *digests, uint64_t seq);

void digests_free(struct digests *digests);
