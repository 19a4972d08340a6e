/* Carries the workload's changes to its copy of a configuration over to the host's file. */
#pragma once

#include "gateway/runtime/bwrap/git/config/inert.h"

struct git_merge {
	const struct git_config *base; /* the copy as the workload got it */
	const struct git_config *copy; /* as it left it */
	const struct git_config *host; /* the host's file now, credentials and all */
	const struct git_surroundings *around;
};

/*
 * Adds the host's text with the inert changes made. A change is left out if it is not inert, if the
 * host changed the same key meanwhile, or if the host would lose a credential by it. Returns how
 * many keys were left out. Every other byte of the host's stays.
 */
size_t git_merge_inert(const struct git_merge *merge, struct buffer *out);

/* The same with every change made, for a user who has seen them and agrees. */
void git_merge_all(const struct git_merge *merge, struct buffer *out);
