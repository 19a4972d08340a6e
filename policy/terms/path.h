/*
 * Paths and methods in request rules. Both are compared byte for byte, and rules only allow, so
 * another spelling can only fail to match. What remains is a path that begins inside an allowed
 * prefix and climbs out of it at the server.
 */
#pragma once

#include "base/cursor.h"

#define PATH_JUDGED_MAX 16384
#define METHOD_SIZE_MAX 32

/* Whether servers could read it in two ways. One longer than PATH_JUDGED_MAX counts as such. */
bool path_is_ambiguous(struct cursor path);

/* `pattern` is a whole path, or a prefix and a final '*'. */
bool path_matches(const char *pattern, struct cursor path);

/* Whether `outer` matches every path that the pattern `inner` does. */
bool path_covers(const char *outer, const char *inner);

/* Why this cannot stand in `paths=`; NULL if it can. */
const char *path_pattern_fault(struct cursor pattern);

/* Whether this can stand in `methods=` as it is: upper case, and not CONNECT. */
bool path_is_method(struct cursor method);
