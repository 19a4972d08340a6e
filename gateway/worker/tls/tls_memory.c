/*
 * Counts what OpenSSL allocates. The size of a handshake says little about that: a hello of 60 kB
 * that lists empty names of authorities takes 3 MB, and so does a server's request for them.
 */
#include <malloc.h>
#include <openssl/crypto.h>

#include "base/cleanup.h"
#include "gateway/worker/tls/tls_context.h"

/* OpenSSL takes a buffer for each record and gives it back, which is slow in malloc(). */
#define RECORD_SIZE_MIN 16384
#define RECORD_SIZE 17408

static size_t held;
static void *spare_record;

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
	if (size <= RECORD_SIZE_MIN || size > RECORD_SIZE)
		return counted_realloc(NULL, size, file, line);
	return take_pointer(&spare_record) ?: counted_realloc(NULL, RECORD_SIZE, file, line);
}

static void counted_free(void *old, const char *file, int line)
{
	size_t size = malloc_usable_size(old);

	if (!spare_record && size >= RECORD_SIZE && size < RECORD_SIZE + 64) {
		spare_record = old;
		return;
	}
	held -= size;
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
