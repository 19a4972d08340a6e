/* What the fuzz targets share. docs/fuzzing.md says how to add one. */
#pragma once

#include <assert.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/memory.h"

#ifdef NDEBUG
#error "the targets state their properties with assert()"
#endif

/* Each target defines this. */
static void fuzz(struct cursor input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz(cursor_of(data, size));
	return 0;
}

/* For a step of a target's own that cannot fail. */
static inline void fuzz_must(bool succeeded)
{
	if (!succeeded)
		abort();
}

static inline bool fuzz_same(struct cursor a, struct cursor b)
{
	return a.size == b.size &&
	       (!a.size || (a.data && b.data && !memcmp(a.data, b.data, a.size)));
}

/* The path of a file in memory that holds `content`, until the next call. */
static inline const char *fuzz_file(struct cursor content)
{
	static char path[32];
	static int fd = -1;

	cleanup_close(&fd);
	fd = memfd_create("input", MFD_CLOEXEC);
	fuzz_must(file_write_all(fd, content) == 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}
