/* The git folders in which the workload wrote an index, a ref or an object. */
#pragma once

#include <stdbool.h>

#include "gateway/runtime/bwrap/held/keeper/hooks.h"

/* Zeroed is empty. */
struct git_touched {
	struct git_touched_folder *folders;
	size_t count;
	struct strings checkouts; /* pairs: a git folder, and a top whose `.git` leads to it */
	bool closed; /* the workload is gone */
};

/*
 * `object` is from git_object_name(), or NULL. False if the folder cannot be remembered, as when
 * there are 2,048 others.
 */
bool git_touched_add(struct git_touched *touched, const char *path, const char *object);
void git_touched_add_checkout(struct git_touched *touched, const char *folder, const char *top);
/* For a git folder that the workload may have filled before it was one. All in it counts as new. */
void git_touched_add_whole(struct git_touched *touched, const char *path);
/* For struct held_hooks. */
void git_touched_list_offers(const struct git_touched *touched, const char *path, const char *file,
			     struct buffer *offers);
/* Sets aside what is forged, holds what is staged (staged.h), and says so. */
void git_touched_check(struct git_touched *touched, const struct held_outcome *outcome,
		       struct strings *notes);
void git_touched_free(struct git_touched *touched);
