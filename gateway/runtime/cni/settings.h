/*
 * What the node's configuration and the pod say about a task. The configuration is the operator's
 * and is trusted. The annotation is the pod's author's, and may only choose among the files of the
 * pod's namespace. Nothing here opens a file.
 */
#pragma once

#include "gateway/runtime/cni/request.h"

#define CNI_ANNOTATIONS "io.kubernetes.cri.pod-annotations"
#define CNI_POLICY_ANNOTATION "outgate.policy"

struct cni_settings {
	/* The configuration as options of a task: "--ceiling=FILE". It names no policy. */
	struct strings words;
	const char *default_policy, *policy_folder;
	const char *agent; /* its socket. It alone then says what a pod's policy is. */
	const char *delegate; /* with it, unknown arguments and capabilities are the delegate's */

	/* From CNI_ARGS; NULL outside Kubernetes. Each is safe as one part of a path. */
	char *pod, *pod_namespace, *pod_uid;
	/* The annotation, as safe. With it, policy_folder and pod_namespace are set. */
	const char *pod_policy;
};

/* For ADD and STATUS. The settings borrow from the request, and must be freed either way. */
must_check enum cni_code cni_settings_read(struct cni_settings *settings,
					   const struct cni_request *request, struct error *err);
void cni_settings_free(struct cni_settings *settings);
