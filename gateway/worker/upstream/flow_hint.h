/* What the closing lines say of a flow that failed, or carried nothing. */
#pragma once

#include "gateway/worker/upstream/flow.h"

/* Counts a flow that is closing. `error` and `detail` are those of its `close` record. */
void hint_close(const struct flow *flow, const char *error, const char *detail);
