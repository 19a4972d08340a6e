/*
 * A pod's terms: all that the cluster says about its task. The CNI plugin asks the node's agent for
 * them, and starts no pod without an answer.
 *
 *	terms = pod_terms_ask(socket, &pod, err);
 *	pod_terms_apply(terms, &options, err);		after the network's own options
 *	started = spawn_start(...);
 *	pod_terms_supply(terms, started, netns, err);	before spawn_commit()
 *
 * The plugin sends one JSON object over a Unix socket and ends its sending. It gets one back, which
 * holds only `error` if the pod may not start. Either side refuses a version that it does not know.
 *
 *	{"version": 1, "namespace": ..., "name": ..., "uid": ...}
 *
 *	version		1
 *	statements	the policy, as statements_of() has it. Nothing in it names a file.
 *	ceilings	a list of one or more of the same
 *	labels		an object of strings
 *	secrets		["NAME=@FILE"]
 *	placeholders	what their placeholders end in, so that admission can know them
 *	inspectable	patterns
 *	log		a folder
 *	dns		{"servers": [addresses], "searches": [domains]}: all that the pod may use
 *	volume		the pod's folder for its CA and its variables
 *
 * The agent later finds the task by `pod_uid` in its `container`, and reloads it.
 */
#pragma once

#include "gateway/monitor/task.h"

#define POD_TERMS_VERSION 1
#define POD_TERMS_SIZE_MAX (64 << 20)
/* How long the agent may wait to hear of the pod from the API server. */
#define POD_TERMS_WAIT_SECONDS 10

struct pod_identity {
	const char *namespace, *name, *uid;
};

must_check json_t *pod_terms_ask(const char *socket, const struct pod_identity *pod,
				 struct error *err);

/*
 * Replaces the policy and the log, and adds the rest but for `dns`, which is the caller's to use.
 * The options borrow from the terms.
 */
must_check int pod_terms_apply(const json_t *terms, struct task_options *options,
			       struct error *err);

/*
 * Fills the pod's volume from spawn_start()'s answer. The pod's first container waits for that, as
 * proof that `netns`, the pod's own namespace, is fenced.
 */
must_check int pod_terms_supply(const json_t *terms, const json_t *started, int netns,
				struct error *err);
