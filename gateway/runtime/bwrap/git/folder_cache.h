/*
 * What earlier searches of a share read in its folders. The kernel sets a folder's ctime at each
 * change of its entries, and nobody can set it back. So one stat() shows that a listing still
 * holds. The cache lies among the stores, where no sandbox sees it, and may be deleted at any time.
 */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

struct folder_cache {
	char *path; /* or NULL */
	struct buffer loaded, kept; /* for each folder a key and a listing, each with a NUL */
	const char **keys; /* a hash table, by inode, of those in `loaded` */
	size_t key_count; /* with the empty places */
	struct timespec begun;
	size_t unsaved; /* the work that saving would spare the next search */
};

void folder_cache_open(struct folder_cache *cache, const char *kind, const struct stat *share);
/* NULL if the folder is new or has changed. */
const char *folder_cache_find(struct folder_cache *cache, const struct stat *folder);
/* `folder` is its status from before it was read, and `entries` how many it had. */
void folder_cache_add(struct folder_cache *cache, const struct stat *folder, const char *listing,
		      size_t entries);
/* Saves what was found or added, if that is worth a file. */
void folder_cache_save(const struct folder_cache *cache);
void folder_cache_free(struct folder_cache *cache);
