/* What an EgressPolicy or an EgressCeiling says. Nothing here has I/O. */
#pragma once

#include "base/json.h"
#include "policy/policy.h"

/* Whether the label selector spec.KEY matches. One that is absent or empty matches all. */
bool resource_selects(const json_t *resource, const char *key, const json_t *labels);

/* Its sealed policy, whose origins are "EgressPolicy/NAME:LINE". */
must_check struct policy *resource_load(const json_t *resource, struct error *err);
