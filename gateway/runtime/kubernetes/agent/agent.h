/*
 * `outgate agent`: a node's link to the cluster. It holds no traffic and no task, so it may die or
 * be replaced at any time. What it knows is in the API server and in the tasks' labels.
 *
 *	mirror.c	copies the pods of this node, and the cluster's rules
 *	terms.c		makes a pod's terms of those
 *	answers.c	gives them to the CNI plugin
 *	tasks.c		reloads the tasks whose terms have changed
 *	logs.c		in a second process: metrics, events for denials, and pruning
 *	status.c	instead of all that, in one pod of the cluster: writes each resource's
 *status
 */
#pragma once

#include "base/map.h"
#include "base/memory.h"
#include "gateway/runtime/kubernetes/agent/mirror.h"

/* Admission puts this on every fenced pod, and keeps it there. */
#define AGENT_POD_LABEL "outgate.internal/fenced"

struct agent_options {
	const char *node;
	const char *account; /* see api_new() */
	const char *folder; /* for the socket and the secrets; the same path on the node */
	const char *log, *kubelet; /* folders of the node's */
	const char *listen; /* for metrics; may be NULL */
	const char *secret; /* the name of the Secret in the agent's namespace */
	const struct strings *inspectable;
	int64_t keep_logs; /* in microseconds */
};

enum agent_mirror {
	MIRROR_POLICIES,
	MIRROR_CEILINGS,
	MIRROR_NAMESPACES,
	MIRROR_PODS,
	MIRROR_SECRET,
	MIRROR_COUNT,
};

/* In memory that the second process shares. */
struct agent_gauges {
	unsigned int current, pods, closed_pods, stale_pods;
};

struct agent {
	const struct agent_options *options;
	struct event_base *base;
	struct api *api;
	struct mirror mirrors[MIRROR_COUNT];
	char *namespace; /* its own */
	struct agent_gauges *gauges;
	struct evconnlistener *listener; /* NULL until the mirrors are filled */
	struct map questions, tasks;
};

/* These return when they fail, or at SIGTERM. */
must_check int agent_run(const struct agent_options *options, struct error *err);
must_check int agent_write_statuses(const struct agent_options *options, struct error *err);
