/* The gateway process: confines itself, then serves the sandbox and does as the monitor asks. */
#pragma once

#include "gateway/task/plan.h"

/* Called in the child, straight after fork(). */
__attribute__((noreturn)) void gateway_main(struct plan *plan, pid_t monitor, int channel,
					    int log_fd);
