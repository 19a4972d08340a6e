/* The files that rotation makes of one log: a.jsonl, a.jsonl.1, a.jsonl-20261225.gz, a.2.jsonl. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

/* The path without what rotation adds, and without its extension. Pieces share it. */
must_check char *pieces_stem(const char *path);

/* Adds the paths of the regular files that share this one's stem, itself included. */
void pieces_list(const char *path, struct strings *paths);

/* Whether a piece changed at `since` or later is a plain copy of the log that lacks its end. */
bool pieces_have_short_copy(const char *path, time_t since);

/*
 * `lines` stood at `offset` in the log at `path`. Drops those at their front that one of its
 * pieces, gzipped or not, has in that place. Pieces last changed before `since` are not read.
 */
void pieces_drop_kept(const char *path, time_t since, uint64_t offset, struct buffer *lines);
