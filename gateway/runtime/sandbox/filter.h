/* The system calls that a workload may not make. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Sends the filter to the stub, as one packet. A stub that has gone is no error here. */
must_check int filter_send(int channel, bool under_root, struct error *err);
