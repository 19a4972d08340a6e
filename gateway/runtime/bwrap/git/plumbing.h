/*
 * The host's own git, for what only it can read and write in every format: trees and the index.
 *
 * A workload has written the repository. So git runs as its owner, with an empty environment and no
 * checkout, hook, file monitor, transport or replaced object, and for 30 seconds at most.
 */
#pragma once

#include "base/buffer.h"

/* Whether it succeeded. `index` is a descriptor to read in place of the index, or -1. */
bool git_plumb(const char *folder, int index, const char *const *arguments, struct cursor input,
	       struct buffer *output);

/* Whether the index of a pack is the one that git would write. Allows a second more for each MiB.
 */
bool git_index_fits_pack(const char *index, size_t hash_size);

/* A path in a tree or an index. */
struct git_entry {
	const char *path;
	char version[80]; /* "MODE OBJECT STAGE", or empty for no entry */
	bool skipped; /* git leaves the file in the checkout alone: `--skip-worktree` */
};

/* Sorted by path, and then by stage. Zeroed is empty. */
struct git_entries {
	struct buffer text;
	struct git_entry *items;
	size_t count;
};

#define auto_git_entries auto_with(git_entries_free)

/* `below` is a path from the checkout's top, or NULL for all. */
bool git_read_index(const char *folder, int index, const char *below, struct git_entries *entries);
bool git_read_tree(const char *folder, const char *commit, struct git_entries *entries);
/* The last stage of a path, or an entry with no version. */
struct git_entry git_entries_find(const struct git_entries *entries, const char *path);
bool git_is_unmerged(const struct git_entry *entry);
void git_entries_free(struct git_entries *entries);

/* Changes to an index. Zeroed is none. */
struct git_edits {
	struct buffer versions, skipped, unskipped;
};

/* With a NUL after it. */
void git_add_path(struct buffer *list, const char *path);
/* Replaces all stages of the entry's path. */
void git_edits_set(struct git_edits *edits, const char *folder, const struct git_entry *entry);
bool git_edits_commit(const struct git_edits *edits, const char *folder);
void git_edits_free(struct git_edits *edits);
