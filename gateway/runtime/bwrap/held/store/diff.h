/* A held change as a unified diff, in which all that the workload wrote stays text. */
#pragma once

#include "gateway/runtime/bwrap/held/store/changes.h"

void diff_add(struct buffer *out, const struct change *change, const char *name);
