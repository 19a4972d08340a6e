/*
 * The pipes that splice() moves bulk data through. A flow holds one only while bytes are in it.
 * They count against a quota of the user's, so few are made, and idle ones are closed.
 */
#pragma once

#include <stddef.h>

#define PIPES_MAX 16
#define PIPE_SIZE (1 << 20)

struct pipe {
	int read_end, write_end;
	size_t held;
	struct pipe *next;
};

/* An empty pipe, or NULL: the caller then copies. */
struct pipe *pipes_take(void);

/* One that still holds bytes is closed. */
void pipes_give_back(struct pipe *pipe);

/* Closes the idle pipes. */
void pipes_trim(void);
