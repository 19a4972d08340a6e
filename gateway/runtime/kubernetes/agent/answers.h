/* The agent's side of pod_terms.h. */
#pragma once

#include "gateway/runtime/kubernetes/agent/agent.h"

/* The socket's presence says that the agent is ready. */
must_check int answers_listen(struct agent *agent, struct error *err);
void answers_remove_socket(const struct agent *agent);

/* Answers those that have waited for news of their pod, or for too long. */
void answers_give(struct agent *agent);
