/*
 * Finds the repositories inside the shares, whose credentials must be covered. Nothing stops a
 * call that only reads, so that has to be done beforehand, and a large tree has no time for it:
 *
 *	before the start	breadth first, until a fixed amount of work is done
 *	afterwards		in and directly below each folder that the workload lists or changes
 */
#pragma once

#include "gateway/runtime/bwrap/git/repositories.h"

/* Whether it came to the end. */
bool git_search_shares(struct git *git);

/* For struct held_hooks, if it did not. */
void git_search_listed(void *context, const char *folder);
