/*
 * Reads a source (monitor/task/sources.h) again, but no file that a running workload could have
 * written. A file that a workload can reach passes only if it has not changed at all, or if it is
 * still the very file that the workload's runtime locked. An editor that saves by renaming removes
 * that lock.
 */
#pragma once

#include "base/json.h"
#include "policy/policy.h"

/*
 * `fleet` is an object of every running task's sources, of which `own` is one. Returns a sealed
 * policy, and renews the source's stamps. Changes the working folder.
 */
must_check struct policy *reread_source(json_t *source, const json_t *own, json_t *fleet,
					struct error *err);
