/*
 * Finds the repositories inside the shares, whose credentials must be covered. Nothing stops a
 * call that only reads, so that has to be done beforehand, and a large tree has no time for it:
 *
 *	before the start	breadth first, until a fixed amount of work is done; and wherever an
 *				earlier task found a credential late
 *	beside the workload	the rest, a folder at a time
 *	before a listing	in and directly below that folder, so that no walk overtakes ours
 */
#pragma once

#include "base/memory.h"

struct git;

/* Zeroed has not begun. */
struct git_search {
	struct strings queue; /* of folders */
	size_t next, work;
	char *last_listed;
	struct strings late; /* the tops in which a credential was covered after the start */
};

/* Whether it came to the end. */
bool git_search_shares(struct git *git);

/* For struct held_hooks, if it did not. */
bool git_search_on(void *context);
void git_search_listed(void *context, const char *folder);

/* Once the workload is gone: keeps the late ones for the next start, and says so. */
void git_search_finish(const struct git_search *search, struct strings *notes);
void git_search_free(struct git_search *search);
