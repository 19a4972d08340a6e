/* Reduces a task's evidence to the observations by which it is compared with other tasks. */
#pragma once

#include "gateway/tools/log/findings/fleet.h"

/* The variants of a tunnel's trait: names that are only looked up, and names of hosts in use. */
#define OBSERVE_LOOKED_UP ""
#define OBSERVE_CONNECTED "connected"

void observe_task(struct fleet *fleet, struct profile *profile);
