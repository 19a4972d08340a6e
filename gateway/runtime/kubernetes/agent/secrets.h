/*
 * The values of secrets are the keys of one Secret in the agent's namespace: NAMESPACE.NAME for
 * that namespace, or else NAME. Each that a pod here uses is a file, which its monitor follows.
 */
#pragma once

#include "gateway/runtime/kubernetes/agent/agent.h"

must_check int secrets_make_folder(const struct agent *agent, struct error *err);

/* Appends the keys that could give this namespace a usable value. */
void secrets_describe(const struct agent *agent, const char *namespace, struct buffer *out);

/* Writes the file, and returns its path, which the caller frees. */
must_check char *secrets_provide(const struct agent *agent, const char *namespace, const char *name,
				 struct error *err);

/* Renews the files whose values have changed, and removes those that have no value or no pod. */
void secrets_refresh(const struct agent *agent);
