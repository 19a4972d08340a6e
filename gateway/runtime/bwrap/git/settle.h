/* Once the workload is gone, lets through those of its held changes that are inert. */
#pragma once

#include "gateway/runtime/bwrap/held/held.h"

/* For struct held_hooks. */
bool git_settle(void *context, const struct held_change *change);
void git_finish(void *context, const struct held_outcome *outcome, struct strings *notes);
