/* Warnings that `kubectl describe pod` shows. */
#pragma once

#include "gateway/runtime/kubernetes/agent/api.h"

/* A node may raise so many at once, and earns one more in each gap. */
#define EVENTS_BURST 30
#define EVENTS_GAP_MS 30000

/*
 * `container` is a task's, with pod, namespace and pod_uid. False if this process has raised too
 * many of late, and so has not raised this one.
 */
bool events_raise(struct api *api, const char *node, const json_t *container, const char *reason,
		  const char *message);
