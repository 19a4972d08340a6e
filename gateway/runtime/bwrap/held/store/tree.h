/*
 * Files and folders that a workload made. No symbolic link is followed, and only files, folders and
 * links count. Each function that can fail returns -1 and sets errno.
 */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/memory.h"

#define TREE_DEPTH_MAX 256

/* A name in an open folder. If the folder is -1, the node is missing. */
struct node {
	int folder;
	const char *name;
};

/* Its type and permissions, or 0 if it is missing. */
mode_t tree_mode(struct node node);
/* The S_IFMT bits of an item that readdir() gave. Not every file system tells them there. */
mode_t tree_type_of(DIR *items, const struct dirent *item);

must_check int tree_open(struct node folder);
/* Adds the names in a folder, and sorts the list. */
must_check int tree_list(int folder, struct strings *names);

/* Appends a file's bytes or a link's target. More than `most` is EFBIG. */
must_check int tree_read(struct node leaf, size_t most, struct buffer *out);
/* Makes a file that only its owner can read. */
must_check int tree_write(struct node leaf, struct cursor content);

/* Whether both are missing, both are folders, or they are equal files or links. */
bool tree_same(struct node first, struct node second);

/* `to` must be missing. Keeps permissions and times, but no setuid or setgid bit. */
must_check int tree_copy(struct node from, struct node to);
must_check int tree_copy_file(int source, struct node to);
/*
 * Copies a file or a link so that `to` changes in one step. `flags` are renameat2()'s. The copy is
 * given to `owner`, unless that is NULL.
 */
must_check int tree_replace(struct node from, struct node to, unsigned int flags,
			    const struct stat *owner);

/* For a file on its way to another name. */
must_check char *tree_spare_name(void);

/* Removes a tree of any depth and with any permissions. A missing one is no error. */
int tree_remove(struct node node);
