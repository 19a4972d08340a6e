/* What is known of the host's repositories. */
#pragma once

#include "gateway/runtime/bwrap/git/config/files.h"
#include "gateway/runtime/bwrap/git/git.h"
#include "gateway/runtime/bwrap/git/hidden.h"
#include "gateway/runtime/bwrap/git/touched.h"

#define GIT_FOLDERS_MAX 2048

struct git {
	struct view reach; /* the shares and the hidden paths */
	struct view *view; /* these two only before the start */
	struct held *held;
	struct git_hidden hidden;
	/* All by their real paths. */
	struct strings folders; /* git folders whose settings are the user's own */
	struct strings foreign; /* those that were surveyed only to cover a credential */
	struct strings bare; /* git folders with a credential that any task has found */
	struct strings configs; /* shown without their credentials */
	struct strings logs; /* likewise */
	struct strings loose_worktrees; /* git folders of those that may be pruned */
	/* Programs and folders of hooks that settings name. */
	struct strings programs; /* found after the start */
	struct strings relative_programs; /* from the top of whichever checkout git works in */
	size_t global_count; /* the first of those, which hold for a new repository too */
	struct strings moved; /* git folders in which a ref was written */
	struct git_touched touched;
	struct strings notes;
	char *placeholder; /* the last one asked for */
};

/* The machine's and the user's configuration. */
void git_survey_global(struct git *git);
/* The repository whose top or git folder is `top`, if any, with its worktrees and submodules. */
void git_find_repositories(struct git *git, const char *top);
/* The same for one that lies deeper, whose settings are covered only if they have a credential. */
void git_find_nested(struct git *git, const char *top);
/* Holds what a bare one runs. It may be a tracked sample, so only a credential is covered. */
void git_find_bare(struct git *git, const char *folder);
/* Those of earlier tasks. A workload may have removed all by which a search would know them. */
void git_recall_bare(struct git *git);
/* Whether `top` has a `.git` folder of the host's that has not been surveyed. */
bool git_has_unknown_repository(const struct git *git, const char *top);
/* For struct held_hooks. */
bool git_is_public(void *context, const char *path);

bool git_survey_is_full(const struct git *git);

static inline bool git_is_share(const struct view_entry *entry)
{
	return entry->kind == VIEW_WRITABLE || entry->kind == VIEW_READABLE;
}

bool git_is_copy_on_write(const struct view *view, const char *path);
/* Whether the workload can change the host's file at a real path, and sees it. */
bool git_in_reach(const struct git *git, const char *path);
/* Whether the git folder is a linked worktree's, and the worktree is out of the workload's reach.
 */
bool git_worktree_is_hidden(const struct git *git, const char *folder);
