/* Makes a pod's terms (pod_terms.h) from the resources that select it. */
#pragma once

#include "gateway/runtime/kubernetes/agent/agent.h"

#define TERMS_POLICIES_MAX 64 /* that select one pod */

/* The labels by which an agent knows what a task was last given, by this one or an earlier. */
#define TERMS_LABEL_DIGEST "terms"
#define TERMS_LABEL_SECRETS "secrets" /* the names that it was started with, between commas */
#define TERMS_LABEL_CLOSED "closed"

struct selection {
	const json_t *pod;
	json_t *policies, *ceilings; /* lists, by name */
	char digest[17]; /* changes with anything that the terms are made of, but secrets' values */
};

/* False, with an empty selection, unless both the pod and its namespace are known. */
bool terms_select(const struct agent *agent, const char *namespace, const char *name,
		  const char *uid, struct selection *selection);
void selection_free(struct selection *selection);

/* For a pod that is to start. Any fault refuses it. */
must_check json_t *terms_for_start(const struct agent *agent, const struct selection *selection,
				   struct error *err);

/*
 * A `reload` request for a task that holds these secrets. It closes the hosts of a secret that the
 * task cannot use, and then says why in `warning`.
 */
must_check json_t *terms_for_reload(const struct agent *agent, const struct selection *selection,
				    const char *held, struct error *warning, struct error *err);

/* One that allows nothing. */
must_check json_t *terms_closed(const char *digest);
