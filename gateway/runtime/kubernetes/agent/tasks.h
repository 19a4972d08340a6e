/* Keeps the running tasks of this node's pods under their current terms. */
#pragma once

#include "gateway/runtime/kubernetes/agent/agent.h"

void tasks_update(struct agent *agent);
