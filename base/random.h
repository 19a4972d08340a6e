/* Random numbers from the kernel. glibc has arc4random() only since 2.36. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

/* `size` is at most 256. */
static inline void random_fill(void *out, size_t size)
{
	if (getentropy(out, size) < 0)
		abort();
}

/* Nearly uniform, which does for a pause but not for a secret. */
static inline uint32_t random_below(uint32_t limit)
{
	uint64_t number;

	random_fill(&number, sizeof(number));
	return (uint32_t)(number % limit);
}
