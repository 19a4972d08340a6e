/*
 * Counts what OpenSSL allocates. The size of a handshake says little about that: a hello of 60 kB
 * that lists empty names of authorities takes 3 MB, and so does a server's request for them.
 */
#include <malloc.h>
#include <openssl/crypto.h>

#include "gateway/worker/tls/tls_context.h"

static size_t held;

static void *counted_realloc(void *old, size_t size, const char *file, int line)
{
	size_t before = malloc_usable_size(old);
	void *new = realloc(old, size ? size : 1);

	if (new)
		held += malloc_usable_size(new) - before;
	return new;
}

static void *counted_malloc(size_t size, const char *file, int line)
{
	return counted_realloc(NULL, size, file, line);
}

static void counted_free(void *old, const char *file, int line)
{
	held -= malloc_usable_size(old);
	free(old);
}

void tls_memory_start(void)
{
	CRYPTO_set_mem_functions(counted_malloc, counted_realloc, counted_free);
}

size_t tls_memory(void)
{
	return held;
}
