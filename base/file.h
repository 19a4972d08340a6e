/* Whole files, through blocking descriptors. On failure errno is set as well as err. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/memory.h"

/* Appends the file to out. One of more than `most` bytes is an error. */
must_check int file_read(const char *path, size_t most, struct buffer *out, struct error *err);
/* The same, to the end of an open descriptor; `what` names it in a message. */
must_check int file_read_fd(int fd, const char *what, size_t most, struct buffer *out,
			    struct error *err);

/* Returns -1 and sets errno unless all was written. */
must_check int file_write_all(int fd, struct cursor bytes);
/* Writes to a file that exists, such as one in /proc. */
must_check int file_write(const char *path, const char *text, struct error *err);

/* Makes or replaces a file in one step, so that no reader meets half of it, even after a crash. */
must_check int file_replace(const char *path, struct cursor content, mode_t mode,
			    struct error *err);

/* The path from the root, with symbolic links left as they are and no final slash. The caller frees
 * it. */
must_check char *file_absolute(const char *path, struct error *err);

/* Adds the names in a folder, but for "." and "..". As openat(2), it returns -1 and sets errno. */
int file_list(int base, const char *folder, struct strings *names);

/* As `mkdir -p`. */
must_check int file_make_folders(const char *path, mode_t mode, struct error *err);

/* Closes every descriptor above 2 but those listed. Entries of -1 are ignored. */
void file_close_others(const int *keep, size_t count);

/* For a descriptor that is slow to close: a thread does it. Takes -1. */
void file_close_apart(int fd);

/* Raises the soft limit on descriptors to the hard one, and returns it. */
size_t file_raise_limit(void);

/* Whether both are the status of one file. */
static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
