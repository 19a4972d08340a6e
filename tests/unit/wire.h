/* Making input for the tests of the proxy's parsers: literals, seeded chance, and damage. */
#pragma once

#include <assert.h>

#include "base/buffer.h"
#include "base/memory.h"

/* A string literal, with any NULs in it. */
#define WIRE(literal) ((struct cursor){ (const uint8_t *)(literal), sizeof(literal) - 1 })

/* Below `bound`, from a linear congruential generator whose state is *seed. */
static inline size_t wire_random(uint64_t *seed, size_t bound)
{
	assert(bound);
	*seed = *seed * 6364136223846793005u + 1442695040888963407u;
	return (size_t)(*seed >> 33) % bound;
}

static inline void wire_repeat(struct buffer *out, const char *text, size_t times)
{
	while (times--)
		buffer_add_text(out, text);
}

/* Appends `input` with one byte changed, dropped or added. Parsers care most about a few bytes. */
static inline void wire_damage(struct buffer *out, struct cursor input, uint64_t *seed)
{
	static const char telling[] = "\r\n\t :;,\"01\x02\xff";
	size_t at = wire_random(seed, input.size), how = wire_random(seed, 4);
	uint8_t byte = (uint8_t)telling[wire_random(seed, sizeof(telling))];

	assert(input.data);
	buffer_add(out, input.data, at);
	if (how == 0)
		byte = (uint8_t)(input.data[at] + wire_random(seed, 5) - 2);
	if (how != 1)
		buffer_add(out, &byte, 1);
	at += how != 2;
	buffer_add(out, input.data + at, input.size - at);
}
