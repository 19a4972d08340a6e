#include "gateway/log/read/seen.h"

#include <inttypes.h>
#include <sys/param.h>

#define BLOCK_BITS 1024

struct block {
	const char *key;
	uint8_t bits[BLOCK_BITS / NBBY];
};

/* Returns whether it is new. */
static bool mark(struct seen *seen, uint64_t seq)
{
	char key[sizeof("ffffffffffffffff")];
	struct block *block;

	if (seq < seen->whole)
		return false;
	if (seq == seen->whole && !seen->blocks.count) {
		seen->whole++;
		return true;
	}
	snprintf(key, sizeof(key), "%" PRIx64, seq / BLOCK_BITS);
	block = map_get(&seen->blocks, key, sizeof(*block));
	if (isset(block->bits, seq % BLOCK_BITS))
		return false;
	block->bits[seq % BLOCK_BITS / NBBY] |= (uint8_t)(1 << seq % NBBY);
	return true;
}

bool seen_add(struct seen *seen, const struct entry *entry)
{
	bool is_new = mark(seen, entry->number[FIELD_SEQ]);

	if (!seen->path)
		seen->path = entry->path;
	seen->several_files |= entry->path != seen->path;
	seen->count += is_new;
	return is_new || !seen->several_files;
}

void seen_free(struct seen *seen)
{
	map_free(&seen->blocks);
}
