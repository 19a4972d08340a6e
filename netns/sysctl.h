/* Settings for a network namespace that the caller has just made, is in, and has given no link. */
#pragma once

#include "base/error.h"

/* Opens the root of a /proc for the two below. If that fails, so do they. */
must_check int sysctl_open(void);

must_check int sysctl_set_gateway(int proc, struct error *err);
must_check int sysctl_set_sandbox(int proc, struct error *err);
