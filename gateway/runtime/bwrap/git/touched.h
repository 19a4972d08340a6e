/* The git folders in which the workload wrote an index, to be checked at the end. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* Zeroed is empty. */
struct git_touched {
	struct git_touched_folder *folders;
	size_t count;
};

/* False if the folder cannot be remembered, as when there are 2,048 others. */
bool git_touched_add(struct git_touched *touched, const char *folder);
/* Sets each forged index aside, and says so. */
void git_touched_check(const struct git_touched *touched, struct strings *notes);
void git_touched_free(struct git_touched *touched);
