/* The differences within a record, file by file. */
#pragma once

#include "gateway/runtime/bwrap/held/store/store.h"

/*
 * One side may be missing. A folder is a change only if the other side has none, and comes after
 * its entries. If a file and a folder have changed places, that is a removal and then an addition.
 */
struct change {
	const char *path;
	const struct record *record;
	struct node before, after;
	const struct stat *owner; /* of the file that root puts in place, if not its folder's */
};

/* Returns -1 if any visit did or a folder could not be read, but goes on. */
typedef int change_visitor(void *context, const struct change *change);
int changes_each(const struct record *record, change_visitor *visit, void *context);

bool changes_differ(const struct record *record);
/* Removes from both sides all that is equal. Returns whether anything is left. */
bool changes_prune(const struct record *record);

/* Its path, from `folder` if it lies there. */
const char *change_name(const struct change *change, const char *folder);
/* "added", "changed" or "removed". */
const char *change_kind(const struct change *change);
/* A folder that only leads to other changes, and needs no mention. */
bool change_is_implied(const struct change *change);

/* Unless forced, fails if the host's file is no longer the one that the workload first saw. */
must_check int change_apply(const struct change *change, bool force, struct error *err);
/* Whether change_apply() would have to be forced. */
bool change_conflicts(const struct change *change);
void change_drop(const struct change *change);
