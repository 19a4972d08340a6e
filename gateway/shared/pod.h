/*
 * What sets a task in a cluster's network apart. The cluster's own plugins have wired a side
 * namespace, from which the dialler dials and in which clients arrive. The sandbox has the same
 * addresses as that namespace, and still no link but the one to the fence.
 */
#pragma once

#include "netns/layout.h"
#include "policy/terms/name.h"

#define SEARCH_DOMAINS_MAX 32 /* as Kubernetes allows a pod */

/* The first entries of a search list that has the cluster's domains. */
enum {
	SEARCH_NAMESPACE, /* team.svc.cluster.local */
	SEARCH_SERVICES, /* svc.cluster.local */
	SEARCH_CLUSTER, /* cluster.local */
	SEARCH_CLUSTER_COUNT,
};

/* What the pod's resolver appends to a name, as far as the administrator vouches for it. */
struct search_list {
	size_t count;
	bool has_cluster;
	struct name domains[SEARCH_DOMAINS_MAX];
	struct name cluster; /* its domain, even if the pod does not search it */
};

struct pod {
	const char *side; /* the namespace's path */
	const char *cgroup; /* the pod's, or NULL */
	struct fence_addresses addresses;
	struct search_list search;
};
