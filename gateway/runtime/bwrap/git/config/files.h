/* Reading a repository's files (gitrepository-layout(5)), any of which a workload may have made. */
#pragma once

#include <sys/stat.h>

#include "base/memory.h"
#include "gateway/runtime/bwrap/git/config/config.h"

/* The S_IFMT of what is there, or 0. Follows no link. */
mode_t git_type_of(const char *path);
/* Also true of a symbolic link that leads nowhere. */
bool git_has(const char *folder, const char *name);
/* Adds the path of each entry of a folder, if there is one. */
void git_list(const char *folder, const char *name, struct strings *paths);

/* Whether it is a regular file, and was read. Never waits. Sets errno otherwise. */
bool git_read_up_to(const char *path, size_t most, struct buffer *text);
/* The same, for at most 16 MiB. */
bool git_read(const char *path, struct buffer *text);
/* Whether it was read and is in git's syntax. If not, `config` is empty. */
bool git_read_config(const char *path, struct git_config *config);
/* The value of a key in such a file, or NULL. */
must_check char *git_read_value(const char *folder, const char *name, const char *key);

/*
 * The path that a file such as `.git`, `commondir` or `gitdir` holds after `prefix`, joined to the
 * folder that it is relative to. NULL if it holds none.
 */
must_check char *git_read_pointer(const char *file, const char *prefix, const char *folder);
/* The same for a file in that folder, as a real path. NULL if that does not exist. */
must_check char *git_follow(const char *folder, const char *name, const char *prefix);

/* The real path of the git folder of a checkout's top, or of a bare repository. Otherwise NULL. */
must_check char *git_folder_of(const char *top);
/* Where `core.worktree` leads, which need not exist. NULL if it is not set. */
must_check char *git_named_worktree(const char *folder);
/* The real path of a git folder's checkout, or NULL. */
must_check char *git_top_of(const char *folder);
/* Where the settings, hooks and objects of a git folder are. */
must_check char *git_common_folder(const char *folder);

/* Whether both exist and are one file. */
bool git_same_place(const char *a, const char *b);

/* A path in a setting, with `~` and `~user` expanded. It may be relative. NULL for no such user. */
must_check char *git_expand(const char *path);
