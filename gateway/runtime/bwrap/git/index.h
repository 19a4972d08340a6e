/*
 * Git checks a path when it adds it to the index, and trusts it from then on. So a forged index
 * would have `git restore` write a hook, or any file outside the checkout.
 */
#pragma once

#include "base/cursor.h"
#include "base/memory.h"

/* Whether git would read a path from this index that it would never have put there. */
bool git_index_is_forged(struct cursor index, size_t hash_size);

/* By its name: the index, or the shared part of a split one. */
bool git_is_index(const char *path);
/* Adds those of a git folder that are forged, or larger than 1 GiB. */
void git_list_forged_indexes(const char *folder, struct strings *forged);
/* Of an object's name in that repository, in bytes. */
size_t git_hash_size(const char *folder);
