/*
 * A pod's resolvers and search list. The runtime's `dns` capability holds what the pod's author
 * wrote in dnsConfig, so it only chooses among what the administrator lists: `resolvers`, the
 * domains under `clusterDomain`, `searchDomains`, and the node's own search list.
 */
#pragma once

#include "gateway/runtime/cni/request.h"
#include "gateway/shared/pod.h"

/*
 * `resolvers` are the administrator's, and are narrowed. `terms` are the agent's {servers,
 * searches}, which come first. They and `pod_namespace` may be NULL.
 */
must_check int pod_dns_read(const struct cni_request *request, const char *pod_namespace,
			    const json_t *terms, struct strings *resolvers,
			    struct search_list *search, struct error *err);
