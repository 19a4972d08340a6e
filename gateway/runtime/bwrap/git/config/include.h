/* The files that make up a configuration: its levels, and what they include. */
#pragma once

#include "gateway/runtime/bwrap/git/config/files.h"

struct git_reader {
	/* The repository that an `includeIf` is asked about. NULL takes every condition for met. */
	const char *folder;
	/* For each file, by the path that git would open. `config` is empty if it is missing. */
	void (*on_file)(void *context, const char *path, const struct git_config *config);
	/* For each setting, in the order in which git reads them. */
	void (*on_setting)(void *context, const char *path, const struct git_setting *setting);
	void *context;
	unsigned int files; /* read so far */
};

/* Follows includes 10 deep, as git does, and reads at most 256 files. */
void git_read_with_includes(struct git_reader *reader, const char *path);

/* The caller's own files, in git's order. git-config(1), "FILES". */
void git_global_files(struct strings *paths);
/* A file in the caller's ~/.config/git, or NULL. */
must_check char *git_user_file(const char *name);
