/* Says in each resource's status whether it loads. One process does that for the whole cluster. */
#pragma once

#include "gateway/runtime/kubernetes/agent/mirror.h"

void status_update(struct mirror *mirror);
