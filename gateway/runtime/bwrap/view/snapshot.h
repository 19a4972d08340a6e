/*
 * A system folder as it was at the start. The sandbox gets copies of its files and links, so no
 * name that the host adds or replaces later shows there, and no cover can fall off. The folders in
 * it are mounted from the host, and stay live unless they are taken too.
 */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

/*
 * Adds the folder's names, also if it was taken before. False if it stays live: it is shared by
 * name, lies behind a link, or is not for everyone to read.
 */
bool snapshot_take(struct view *view, const char *folder, struct strings *names);

/* The content of a file's copy, which may be changed, or NULL if it has none. */
struct buffer *snapshot_content(const struct view *view, const char *path);

/* Whether a path's folder was taken, so that the host can add no name beside it. */
bool snapshot_has_folder_of(const struct view *view, const char *path);

/* Gives a folder that was taken a file of ours, whatever the host has by that name. */
bool snapshot_put(struct view *view, const char *path, const char *text);

/* For mounts.c. Makes the entry's copies in an empty folder. */
must_check int snapshot_fill(const struct view *view, const struct view_entry *entry, int folder);
/* Mounts the rest, from the host's tree at `source` to the copy at `target`. */
must_check int snapshot_bind(const struct view *view, const struct view_entry *entry,
			     const char *source, const char *target);

void snapshot_free(struct view *view);
