/* What the monitor believes of the worker's questions, and passes on to people and programs. */
#pragma once

#include "gateway/monitor/plan.h"

/*
 * One question in the form that docs/approvals.md gives, built anew from the worker's claim. NULL
 * if the policy would not ask it. `known` holds earlier results, whose warnings are used again.
 */
must_check json_t *questions_vet(const struct plan *plan, const json_t *claim, const json_t *known);

/* The question of that target in a list of vetted ones, or NULL. */
json_t *questions_find(const json_t *list, const char *target);
