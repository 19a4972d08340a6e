/*
 * A mount needs a name to stand on. For a held name that the host lacks, that is an empty file or
 * folder with a set time of change. Each task that stands on one has a shared lock on it, and the
 * last to leave removes it. Once the host has written to it, it is the host's own.
 */
#pragma once

#include "gateway/runtime/bwrap/held/store/tree.h"

bool placeholder_is(struct node node);

/* Both return the locked descriptor, or -1 and errno. `text` may be NULL. */
must_check int placeholder_make(struct node node, bool folder, const char *text);
must_check int placeholder_share(struct node node);

/* Closes *fd, if it is open. */
void placeholder_leave(struct node node, int *fd);

/* Removes one that a killed task left. */
void placeholder_clear(struct node node);
