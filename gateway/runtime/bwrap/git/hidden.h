/*
 * A hidden file looks empty, which git would commit. So while a task hides tracked files, their
 * entries in the index are marked skip-worktree.
 *
 * A list among the stores says which marks are ours. Each such task has a shared lock on it, and
 * the last to leave takes the marks away, also those of a task that was killed.
 */
#pragma once

/* Zeroed is empty. */
struct git_hidden {
	struct git_hidden_list *lists;
	unsigned int count;
};

/* `path` is hidden, and lies below `top`, which is checked out from `folder`. */
void git_hidden_mark(struct git_hidden *hidden, const char *folder, const char *top,
		     const char *path);
/* For the keeper, whose monitor may be dead. Does nothing while that has its locks. */
void git_hidden_unmark(const struct git_hidden *hidden);
/* Gives up the locks, and unmarks. */
void git_hidden_free(struct git_hidden *hidden);
