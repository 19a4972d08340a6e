/*
 * Paths in a `deny`. There another spelling must not fail to match, so the question is whether some
 * server could take the path for one that the pattern names.
 */
#pragma once

#include "policy/terms/path.h"

/* Only for a path that is not path_is_ambiguous(), and a pattern without a fault. */
bool loose_path_matches(const char *pattern, struct cursor path);
