/* What an unfinished rebase, cherry-pick or `git am` has yet to do, which `--continue` then does.
 */
#pragma once

#include "base/buffer.h"

/*
 * Adds what is inert in the file of that name. A line of `before`, which is the user's own, counts
 * as inert. Returns whether that was all.
 */
bool git_add_inert_steps(struct buffer *out, const char *name, struct cursor text,
			 struct cursor before);
