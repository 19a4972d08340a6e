/*
 * Rootless Docker runs its daemon, and so us, in a network namespace that RootlessKit made. A port
 * that a task publishes there is no port of the host's until RootlessKit is asked to forward it.
 */
#pragma once

#include "base/json.h"

/* Whether a port of this address can be published: there, the host's own are not ours. */
bool rootlesskit_can_listen(const char *address);

/* There, it fills in what task_options has as `outer_host`. */
must_check int rootlesskit_find_host(const char **tables, struct error *err);

/*
 * Takes the object of spawn_prepare(). Has each published port forwarded, by a process that stays
 * to take the forwards back once the task's monitor has exited. Elsewhere it does nothing.
 */
must_check int rootlesskit_forward(const json_t *task, struct error *err);
