/*
 * Paths and methods in an `allow`. Both are compared byte for byte, so
 * another spelling can only fail to match. What remains is a path that begins inside an allowed
 * prefix and climbs out of it at the server.
 */
#pragma once

#include "base/cursor.h"
#include "base/memory.h"

#define PATH_JUDGED_MAX 16384
#define METHOD_SIZE_MAX 32

/* Whether servers could read it in two ways. One longer than PATH_JUDGED_MAX counts as such. */
bool path_is_ambiguous(struct cursor path);

/* A '*' that ends `pattern` stands for anything, and any other for one segment. */
bool path_matches(const char *pattern, struct cursor path);

/* Whether `outer` matches every path that the pattern `inner` does. */
bool path_covers(const char *outer, const char *inner);
/* Whether one of `patterns` does. It serves for refs too. */
bool path_any_covers(const struct strings *patterns, const char *pattern);

/* Why this cannot stand in `paths=`; NULL if it can. */
const char *path_pattern_fault(struct cursor pattern);

/* Whether this can stand in `methods=` as it is: upper case, and not CONNECT. */
bool path_is_method(struct cursor method);
