/* Follows the node's logs, to serve metrics and raise events for denials, and prunes them. */
#pragma once

#include "gateway/runtime/kubernetes/agent/agent.h"

/* Returns only on failure. */
void logs_follow(const struct agent_options *options, const struct agent_gauges *gauges,
		 struct error *err);
