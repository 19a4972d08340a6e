/*
 * Containers that their engine has put on a named network, as Compose does. The engine's link would
 * lead to the host, to its resolver and to containers that are not fenced, so the workload never
 * has it. Each member has a task of its own, a hub (netns/hub.h) that is joined to those of the
 * members with which it shares a network, and an /etc/hosts that names them.
 *
 * A member's task folder holds its membership (membership.h), with `address`, and `hub` and
 * `hub_inode` for the process that keeps its hub alive. There is no state of the network as such,
 * so members may come and go in any order. Each writes its file before it looks for the others',
 * so of two that start at once, one at least finds the other.
 */
#pragma once

#include "base/json.h"

#define PEERS_MAX 256

/* Refuses an --address-pool, which may be NULL, whose stand-ins would be routed to the peers. */
must_check int peers_check_pool(const char *text, struct error *err);

/* Links a container that has its fence to its peers. The caller moves into its hub. */
must_check int peers_join(const json_t *task, int netns, struct error *err);

/* Keeps the hub alive until the task has ended. Closes all of the caller's descriptors. */
void peers_hold(const json_t *task);
