/*
 * The one clean-up idiom: a variable marked auto_* is released when it leaves scope, and take_*()
 * moves its value out to a new owner.
 */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define auto_with(release) __attribute__((cleanup(release)))
#define auto_free auto_with(cleanup_free)
#define auto_close auto_with(cleanup_close)
#define auto_file auto_with(cleanup_file)

static inline void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes *fd if it is open, and marks it closed. Keeps errno. */
static inline void cleanup_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline void cleanup_file(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

#define take_pointer(pointer)                               \
	__extension__({                                     \
		__typeof__(*(pointer)) taken_ = *(pointer); \
		*(pointer) = NULL;                          \
		taken_;                                     \
	})
