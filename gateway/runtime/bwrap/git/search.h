/*
 * Finds the repositories inside the shares, whose credentials must be covered. Nothing stops a call
 * that only reads, so the command starts only once the search has come to its end. A large one goes
 * on in a fork, while the rest of the task is set up.
 */
#pragma once

#include <sys/types.h>

#include "gateway/runtime/bwrap/view/view.h"

enum git_find {
	GIT_FIND_NEIGHBOUR = 1, /* a folder with a `.git`, at the top of a share */
	GIT_FIND_NESTED, /* a deeper one */
	GIT_FIND_HEAD, /* a folder with a HEAD */
	/* Folders that could not be searched. */
	GIT_FIND_CLOSED,
	GIT_FIND_DEEP,
	GIT_FIND_FAULTY,
};

/* Zeroed has not begun. */
struct git_search {
	struct buffer finds; /* for each a byte of enum git_find, a path and a NUL */
	pid_t child; /* or 0 */
	int output; /* the child's */
};

/* The view has its shares, and what --hide names. */
void git_search_begin(struct git_search *search, const struct view *view);
bool git_search_goes_on(const struct git_search *search);
/* Waits until `finds` is whole. */
must_check int git_search_end(struct git_search *search, struct error *err);
void git_search_free(struct git_search *search);

/* For the keeper: the same walk through every folder of the writable shares, for symbolic links. */
must_check bool git_search_links(const struct view *view, struct strings *links);
