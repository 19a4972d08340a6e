/* A policy on its way between processes: a JSON array of [origin, statement] pairs. */
#pragma once

#include "base/json.h"
#include "policy/judge.h"

must_check json_t *statements_of(const struct policy *policy);

/* A sealed policy, or NULL. */
must_check struct policy *statements_load(const json_t *statements, struct error *err);

/* Loads each of a list of them as a further ceiling. */
must_check int statements_add_ceilings(struct judge *judge, const json_t *ceilings,
				       struct error *err);

/*
 * An order to reload has `statements` and `labels`. It may have `ceilings` too, which replace all
 * but the first `kept_ceilings`. On success `next`, a copy of the judge in force, has the new
 * layers.
 */
must_check int statements_apply_order(const json_t *order, struct judge *next, struct error *err);

/* The same from the body of MESSAGE_RELOAD. Sets *labels, unless that is NULL. */
must_check int statements_load_order(struct cursor order, struct judge *next, json_t **labels,
				     struct error *err);
