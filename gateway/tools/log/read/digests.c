#include "gateway/tools/log/read/digests.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/random.h"

struct block_key {
	char text[sizeof("ffffffffffffffff")];
};

uint64_t digests_print(const uint8_t sha256[SIGNATURE_DIGEST_SIZE])
{
	static uint64_t key[SIGNATURE_DIGEST_SIZE / sizeof(uint64_t)];
	uint64_t words[sizeof(key) / sizeof(*key)], print = 0;

	if (!key[0])
		random_fill(key, sizeof(key));
	memcpy(words, sha256, sizeof(words));
	for (size_t i = 0; i < sizeof(key) / sizeof(*key); i++)
		print += words[i] * (key[i] | 1);
	return print | 1;
}

static struct block_key key_of(uint64_t seq)
{
	struct block_key key;

	snprintf(key.text, sizeof(key.text), "%" PRIx64, seq / DIGESTS_PER_BLOCK);
	return key;
}

struct digest *digests_at(struct digests *digests, uint64_t seq)
{
	uint64_t first = seq - seq % DIGESTS_PER_BLOCK;

	if (!digests->recent || digests->recent->first != first) {
		digests->recent =
			map_get(&digests->blocks, key_of(seq).text, sizeof(*digests->recent));
		digests->recent->first = first;
	}
	return &digests->recent->items[seq - first];
}

uint64_t digests_line(const struct digests *digests, uint64_t seq)
{
	const struct digest_block *block = map_find(&digests->blocks, key_of(seq).text);

	return block ? block->items[seq - block->first].line : 0;
}

uint64_t digests_next(const struct digests *digests, uint64_t seq)
{
	uint64_t next = UINT64_MAX;

	for (size_t i = 0; i < digests->blocks.count; i++) {
		const struct digest_block *block = digests->blocks.items[i];

		for (size_t j = 0; j < DIGESTS_PER_BLOCK; j++)
			if (block->items[j].line && block->first + j >= seq)
				next = MIN(next, block->first + j);
	}
	return next;
}

void digests_free(struct digests *digests)
{
	map_free(&digests->blocks);
	digests->recent = NULL;
}
