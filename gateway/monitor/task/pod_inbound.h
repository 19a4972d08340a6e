/*
 * The way into a pod. A port has a listener in the side namespace only while `inbound` allows it
 * and the pod listens on it, since a handshake alone satisfies a TCP probe. The monitor opens each
 * listener and hands it to the worker, which lets go of it when the monitor shuts it down.
 *
 * The pod's loopback is not tried: in a cluster, a server there expects no client from outside.
 * For a task that is no pod, each function does nothing.
 */
#pragma once

#include "gateway/monitor/task.h"

#define POD_LISTENERS_MAX 256

struct pod_inbound;

/* Starts the inward dialler, as supervise_dialler_start() does. A reload may come to need it. */
must_check int pod_inbound_fork(struct task *task, void (*failed)(void *context, const char *why),
				struct error *err);

/* Once the worker has logged `start`. The caller is in the fence's namespace. */
must_check int pod_inbound_start(struct task *task, struct error *err);

/* Whether the pod's namespace lives only because we watch its listeners. */
bool pod_inbound_is_abandoned(struct pod_inbound *inbound);

/* Shuts every listener down, for good. */
void pod_inbound_close(struct pod_inbound *inbound);
void pod_inbound_free(struct pod_inbound *inbound);
