/* Settings for a network namespace that the caller has just made, is in, and has given no link. */
#pragma once

#include "base/error.h"

must_check int sysctl_set_gateway(struct error *err);
must_check int sysctl_set_sandbox(struct error *err);
