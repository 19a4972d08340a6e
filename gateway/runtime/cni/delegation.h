/*
 * A pod's place in the cluster's network: a side namespace, pinned in /run/netns, against which the
 * cluster's list has been run. A file holds the list and all that it was given, since DEL must undo
 * what ADD did even if the folder has changed or the node has restarted.
 *
 * The file is written before anything else is made, and removed after all else is gone. So at
 * whichever step ADD fails or is killed, DEL and GC find what is left.
 */
#pragma once

#include "gateway/runtime/cni/plugin_list.h"
#include "netns/layout.h"

struct delegation {
	char *file, *side;
	json_t *saved; /* list, args, path, capabilities and result */
	struct plugin_call call;
};

/* On failure it has undone its work. The delegation must be freed either way. */
must_check enum cni_code delegation_add(struct delegation *delegation,
					const struct cni_request *request, const char *folder,
					struct error *err);

/* After a later step of ADD has failed. What cannot be undone now is left for DEL. */
void delegation_undo(struct delegation *delegation);

/* False if there is none in the request's network. The strings are borrowed. */
bool delegation_find(struct delegation *delegation, const struct cni_request *request,
		     const char *container_id, const char *interface);

/* The pod's, if the runtime named it. */
const char *delegation_cgroup(const struct delegation *delegation);
const json_t *delegation_result(const struct delegation *delegation);
must_check int delegation_addresses(const struct delegation *delegation,
				    struct fence_addresses *addresses, struct error *err);
must_check int delegation_check(const struct delegation *delegation, struct error *err);
void delegation_free(struct delegation *delegation);

/* Succeeds if there is none. */
must_check enum cni_code delegation_del(const struct cni_request *request, const char *container_id,
					const char *interface, struct error *err);

/* Deletes each that is not listed. GC itself is not passed on: `valid` lacks the unfenced pods. */
must_check enum cni_code delegation_gc(const struct cni_request *request, const json_t *valid,
				       struct error *err);

must_check int delegation_status(const struct cni_request *request, const char *folder,
				 struct error *err);
