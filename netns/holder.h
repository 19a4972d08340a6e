/*
 * Finds out whether a network namespace is still anyone's but ours, for a task that has to keep it
 * alive, and so cannot wait for its link to go.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

struct holder {
	struct stat netns;
	pid_t ours; /* a process in it that does not count */
	char *path; /* by which it was last found: its mount, or a process's link to it */
};

/* False if no mount and no process of others leads to it even now. Free `path` either way. */
bool holder_find(struct holder *holder, int netns, pid_t ours);

bool holder_remains(struct holder *holder);
