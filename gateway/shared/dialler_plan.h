/* What the dialler starts with. */
#pragma once

#include <sys/types.h>

#include "policy/judge.h"

struct dialler_plan {
	struct judge judge;
	struct destination upstream_proxy; /* with port 0 if there is none */
	pid_t monitor;
	int channel, worker;
};

/* In a fork of the monitor that is still in the uplink's network namespace. */
_Noreturn void dialler_main(const struct dialler_plan *plan);
