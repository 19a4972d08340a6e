/* For a monitor that may be suspended, and so cannot rely on the task's own timer. */
#pragma once

#include "gateway/monitor/task.h"

/* Milliseconds until the timeout or the lifetime ends the task, or -1. A reload can change it. */
int64_t deadline_left_ms(const struct task *task);
