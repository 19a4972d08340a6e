/*
 * Git trusts that an object has the content that its name stands for. So a forged one would change
 * what git writes for a commit that the user knows, and no diff would show it. When a task ends,
 * what it changed among the objects is put right:
 *
 *	a loose object, one of Git LFS	is hashed, and set aside unless that gives its name
 *	a pack				is indexed anew by git, and its index set aside if they
 *differ a commit graph, a bitmap, ...	is removed, since git can do without
 *
 * What stays has no second name afterwards, by which a later task could write it unnoticed.
 */
#pragma once

#include "base/map.h"
#include "base/memory.h"

/* What the workload changed in one git folder. Zeroed is nothing. */
struct git_objects {
	struct map changed;
	bool all;
};

/* If the path has the form of such a file or of its folder, the part that follows the git folder.
 */
const char *git_object_name(const char *path);

void git_objects_note(struct git_objects *objects, const char *name);
void git_objects_check(const struct git_objects *objects, const char *folder,
		       struct strings *notes);
