/* Starts the worker by exec, so that it knows nothing of the monitor's memory or its layout. */
#pragma once

#include <sys/types.h>

/* Returns -1 and sets errno. `channel` stays the caller's. */
pid_t worker_exec(int channel);
