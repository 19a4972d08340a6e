/* Absolute paths of the host, and what lies on the way to them. */
#pragma once

#include <linux/openat2.h>
#include <stdbool.h>

#include "base/memory.h"

/* Whether `path` is `folder` or lies below it. Both are absolute, with no ".." and no final slash.
 */
bool path_within(const char *path, const char *folder);

/* `name` itself if that is absolute. */
must_check char *path_join(const char *folder, const char *name);
must_check char *path_parent(const char *path);

/* Whether the name is "." or "..". */
bool path_is_dots(const char *name);

/* How a path resolves. Whoever can replace one of its steps decides where it leads. */
struct path_trail {
	struct strings steps; /* each folder and symbolic link passed, by its real path */
	char *end; /* the real path; if it does not exist, that of its first missing part */
	int error; /* 0, or the errno of `end` */
	bool cut_short; /* the path goes on after a missing `end` */
};

void path_trace(const char *path, struct path_trail *trail);
void path_trail_free(struct path_trail *trail);
/* The first of `folders` that holds a step of the trail, or NULL. */
const char *path_trail_holder(const struct path_trail *trail, const struct strings *folders);

bool path_is_link(const char *path);
/* The target of a symbolic link, or NULL. */
must_check char *path_read_link(const char *path);

/* An O_PATH descriptor for a real path. A link on the way is ELOOP; one at the end is not followed.
 */
must_check int path_open(int root, const char *path);

/* openat2(2), for which libc has no function. */
must_check int path_open_how(int folder, const char *path, struct open_how how);
