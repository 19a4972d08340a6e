/*
 * The other names by which a held file could be changed. A link can lie anywhere, and the start
 * does not wait for every folder to be read. So each kind is looked for when a change first depends
 * on it.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/buffer.h"

struct keeper;

/* Zeroed has looked for none. */
struct links {
	bool knows_symbolic;
	/* The census: every file in the writable shares, sorted by inode. */
	struct links_name *names;
	size_t count;
	struct buffer text; /* their folders and names, each with a NUL */
	bool is_partial;
	uint64_t due_ms; /* of the next one */
};

/* Before any change in a share: holds what each symbolic link with a held name leads to. */
void links_note_symbolic(struct keeper *keeper);
/* Before a change to a file that has another name: holds `path` if that one is held. */
void links_note_hard(struct keeper *keeper, const char *path, const struct stat *file);
