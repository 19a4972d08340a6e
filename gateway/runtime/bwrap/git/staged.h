/*
 * Git writes files from its index and from HEAD, which are live. So when a task ends, the entry of
 * each held path is put right:
 *
 *	only staged	it goes back to what it was
 *	committed	it is marked skip-worktree, so that no checkout, stash or reset writes
 *			the file, and `git commit -a` does not undo the commit; a file that
 *			the commit removes is listed in info/exclude, for `git add -A`
 *
 * The path's record in the store keeps a list, by which the entry follows the file once the user
 * has applied or dropped it. A committed change with no such record counts as dropped.
 */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/hooks.h"

/* A git folder as it was before the workload first changed its index or a ref. */
struct git_baseline {
	int index; /* a copy, or -1 */
	char *head; /* an object's name, or NULL */
	struct strings replacements;
	struct timespec taken;
};

must_check bool git_baseline_take(struct git_baseline *baseline, const char *folder);
void git_baseline_free(struct git_baseline *baseline);

/* Whether a file is that version (plumbing.h), or would be with git's line ends. */
bool git_file_is_version(const char *path, const char *version);

/* False if the index could not be put right. */
must_check bool git_hold_staged(const char *folder, const char *top,
				const struct git_baseline *baseline,
				const struct held_outcome *outcome, struct strings *notes);

/* Once the change to `path`, of the record at `location`, is applied or dropped. Returns 1 if
 * HEAD keeps a version that the user has not accepted. */
must_check int git_release_staged(const char *location, const char *path, struct error *err);
