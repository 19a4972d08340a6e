/*
 * From version 28, Docker has no hook to remove. It adds its links to a member of a named network
 * (peers.h) between `create` and `start`, so they are deleted then, before the workload runs.
 *
 * Its resolver stays on the container's loopback. That asks nothing from the host's side unless
 * Docker has given the container a default route, so only internal networks can be accepted.
 */
#pragma once

#include "base/json.h"

/* Deletes the links of process `pid` that are keys of `links`. */
must_check int late_links_delete(json_int_t pid, json_t *links, struct error *err);
