/*
 * Git checks a path when it adds it to the index, and trusts it from then on. So a forged index
 * would have `git restore` write a hook, or any file outside the checkout.
 */
#pragma once

#include "base/cursor.h"
#include "base/memory.h"

#define GIT_FORGED "was not written by git, and could have it write outside the checkout"
#define GIT_SHA1_SIZE 20
#define GIT_SHA256_SIZE 32

/* Whether git would never add it to an index. */
bool git_path_is_forged(struct cursor path);
/* Whether git would read a path from this index that it would never have put there. */
bool git_index_is_forged(struct cursor index, size_t hash_size);

/* A path whose entry differs. A version is as in plumbing.h, but always of stage 0. */
typedef void git_change_visitor(void *context, const char *path, const char *old, const char *new);
/* Visits each entry that `new` adds, changes or lacks. False if it is split or sparse. */
must_check bool git_index_compare(struct cursor old, struct cursor new, size_t hash_size,
				  git_change_visitor *visit, void *context);

/* By its name: the index, or the shared part of a split one. */
bool git_is_index(const char *path);
void git_list_indexes(const char *folder, struct strings *paths);
/* Of a file that is, or is to be, an index of that git folder. One that cannot be read, or is
 * above 1 GiB, counts as forged. */
bool git_index_file_is_forged(const char *folder, const char *file);
/* Of an object's name in that repository, in bytes. */
size_t git_hash_size(const char *folder);
