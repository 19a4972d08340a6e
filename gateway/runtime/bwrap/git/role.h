/* What git on the host would do with a path that the workload changes. */
#pragma once

#include <sys/types.h>

#include "gateway/runtime/bwrap/git/repositories.h"

enum git_role {
	GIT_NOTHING,
	GIT_ON_THE_WAY, /* a folder that leads to the others */
	GIT_PROGRAM, /* runs it, or is led by it to one; no content is inert */
	GIT_CONFIG,
	GIT_POINTER, /* a `.git` that is no folder */
	GIT_COMMONDIR,
	GIT_ALTERNATES,
	GIT_INDEX,
	GIT_STEPS, /* of a rebase or the like that is under way */
	GIT_HEAD, /* would make a repository of a folder whose other files were not held */
	GIT_KEPT, /* a hidden worktree's, and may be rewritten but not removed */
	GIT_UNTOUCHABLE,
};

/* `type` is as in st_mode. */
enum git_role git_role_of(const struct git *git, const char *path, mode_t type);

/* As git_has(), but also for what the workload has removed and the host keeps. */
bool git_may_have(const char *folder, const char *name);

/* Whether a real path is, or lies in, a `.git` folder or a git folder of the user's. */
bool git_is_guarded(const struct git *git, const char *path);
/*
 * Whether a folder is guarded as a git folder even without a HEAD: a `.git`, one of the user's, and
 * those for submodules and worktrees.
 */
bool git_is_reserved(const struct git *git, const char *folder);

/* Adds each file of the folder that git would obey if it were a git folder. */
void git_list_steering(const char *folder, struct strings *paths);

/* Whether the folder has one of the first `count` relative programs. */
bool git_has_program(const struct git *git, const char *folder, size_t count);

/* For struct held_hooks. */
enum held_verdict git_judge(void *context, const char *path, mode_t type);
bool git_passes(void *context, const char *path, const char *file);
bool git_is_borrowed(void *context, const char *path);
