/* What the host has in place of a new, held `.git` or `commondir` file until the task ends. */
#pragma once

/* For struct held_hooks. */
const char *git_placeholder(void *context, const char *path);
