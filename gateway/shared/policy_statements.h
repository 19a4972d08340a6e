/* A policy on its way between processes: a JSON array of [origin, statement] pairs. */
#pragma once

#include "base/json.h"
#include "policy/policy.h"

must_check json_t *statements_of(const struct policy *policy);

/* A sealed policy, or NULL. */
must_check struct policy *statements_load(const json_t *statements, struct error *err);

/* The same from the body of MESSAGE_RELOAD. Sets *labels, unless that is NULL. */
must_check struct policy *statements_load_order(struct cursor order, json_t **labels,
						struct error *err);
