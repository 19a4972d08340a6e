/*
 * A ref in refs/replace/ has git read one object for another (git-replace(1)), so it changes what a
 * checkout of an old commit writes. The workload's are set aside when the task ends.
 */
#pragma once

#include "base/memory.h"

/* Adds "OBJECT REF" for each that the folder has. Runs no git, since the workload waits. */
void git_list_replacements(const char *folder, struct strings *refs);

/* Moves each that is not among the `earlier` to refs/held-replace/, and says so. */
void git_hold_replacements(const char *folder, const struct strings *earlier,
			   struct strings *notes);
