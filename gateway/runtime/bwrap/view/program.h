/* What a command on the user's PATH needs, and the sandbox does not show. Nothing is executed. */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

/*
 * --program: shares that, read-only. A file that the workload may write is not followed, so it
 * cannot choose what a later task sees. A command that is not installed needs nothing.
 */
must_check int program_share(struct view *view, const struct strings *homes, const char *command,
			     struct error *err);

/* "--ro PATH --ro PATH", for a shell; NULL if nothing is missing. The caller frees it. */
must_check char *program_advice(const struct view *view, const struct strings *homes,
				const char *command);
