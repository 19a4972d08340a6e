/* Lets a plain `git clone https://HOST/...` use the secret that the policy sends to HOST. */
#pragma once

#include "gateway/shared/secret.h"
#include "policy/policy.h"

#define GIT_CREDENTIALS_HOSTS_MAX 64

/*
 * Adds GIT_CONFIG_PARAMETERS, if any secret may go in Authorization. It names a credential helper
 * that answers with the placeholder. So git sends that only when a server asks, prefers what a URL
 * holds, and writes nothing down. GIT_CONFIG_COUNT stays free for the workload's own use.
 */
void git_credentials_add(const struct policy *policy, const struct secrets *secrets,
			 struct strings *variables);
