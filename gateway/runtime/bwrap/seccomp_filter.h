/* The system calls that a workload may not make, and those that the stub makes for it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * Sends the stub its plan, the socket for `exec` and the filter, which with `all_opens` also stops
 * those that only read. A stub that has gone is no error here.
 */
must_check int filter_send(int channel, int sessions, bool under_root, bool all_opens,
			   struct error *err);
