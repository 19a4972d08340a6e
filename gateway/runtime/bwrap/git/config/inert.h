/* The settings that are known to make git run nothing, and to send it nowhere that would. */
#pragma once

#include "gateway/runtime/bwrap/git/config/config.h"

/* What only the file system can tell. A NULL in its place answers no. */
struct git_surroundings {
	bool is_new; /* the workload made the repository */
	/* Whether a remote's path leads to a repository with no hook or setting of the workload's.
	 */
	bool (*is_harmless_remote)(const void *context, const char *path);
	/* Whether a `core.worktree` names the folder that this repository is checked out in. */
	bool (*is_own_worktree)(const void *context, const char *path);
	const void *context;
};

/* Whether the key is listed, with a value that passes its check. */
bool git_is_inert(const struct git_setting *setting, const struct git_surroundings *around);
/* Whether the key is listed. Taking such a setting away is inert, whatever its value. */
bool git_key_is_listed(const struct git_setting *setting);
/* Whether the value says where a repository is fetched from or pushed to. */
bool git_key_takes_url(const struct git_setting *setting);

/* Whether `word` is one of the words, which spaces divide. */
bool git_is_among(const char *word, const char *words);
