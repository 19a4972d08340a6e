/*
 * The /etc/hosts of containers that know others by name: the members of a pod, which share one, and
 * those of a named network. It lies in the task's folder, is mounted read-only, and is rewritten in
 * place as others come. First come the task's own lines, which are only ever added to, and after a
 * mark those of its peers. The worker answers DNS questions from it too.
 */
#pragma once

#include "gateway/monitor/task.h"

/*
 * Makes the file if need be, and names it in the task's object as `hosts`. `name`, unless it is
 * NULL, is to mean the loopback.
 */
must_check int hosts_provide(json_t *task, const char *name, struct error *err);

/*
 * Adds what the engine has in the file that the task's object names as `engine_hosts`, such as
 * --add-host. Podman fills that in only after `create`.
 */
must_check int hosts_add_engine_lines(const json_t *task, struct error *err);

/* Returns a descriptor, which holds the lock for hosts_set_peers() until it is closed. */
must_check int hosts_lock(const char *folder, struct error *err);
must_check int hosts_set_peers(const char *folder, struct cursor lines, struct error *err);
