/* RFC 3174. OpenSSL has it too, but takes ten times as long to load as this takes to run. */
#include "gateway/shared/sha1.h"

#include <endian.h>
#include <string.h>

#define BLOCK 64

static uint32_t rotate(uint32_t word, int bits)
{
	return word << bits | word >> (32 - bits);
}

/* Section 5: the function and the constant of a step, added. */
static uint32_t mix(int step, uint32_t b, uint32_t c, uint32_t d)
{
	if (step < 20)
		return ((b & c) | (~b & d)) + 0x5a827999;
	if (step >= 40 && step < 60)
		return ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc;
	return (b ^ c ^ d) + (step < 40 ? 0x6ed9eba1 : 0xca62c1d6);
}

/* Section 6.1 */
static void add_block(uint32_t state[5], const uint8_t *block)
{
	uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], w[80];

	memcpy(w, block, BLOCK);
	for (int t = 0; t < 80; t++) {
		uint32_t next;

		w[t] = t < 16 ? be32toh(w[t])
			      : rotate(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1);
		next = rotate(a, 5) + mix(t, b, c, d) + e + w[t];
		e = d, d = c, c = rotate(b, 30), b = a, a = next;
	}
	state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

void sha1_checksum(struct cursor bytes, uint8_t digest[SHA1_SIZE])
{
	uint32_t state[] = { 0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0 };
	uint64_t bits = htobe64((uint64_t)bytes.size * 8);
	uint8_t last[BLOCK] = { 0 };

	for (struct cursor block; cursor_take(&bytes, BLOCK, &block);)
		add_block(state, block.data);
	/* Section 4: a one, zeros, and the length. */
	memcpy(last, bytes.data, bytes.size);
	last[bytes.size] = 0x80;
	if (bytes.size >= BLOCK - sizeof(bits)) {
		add_block(state, last);
		memset(last, 0, BLOCK);
	}
	memcpy(last + BLOCK - sizeof(bits), &bits, sizeof(bits));
	add_block(state, last);
	for (int i = 0; i < 5; i++)
		state[i] = htobe32(state[i]);
	memcpy(digest, state, SHA1_SIZE);
}
