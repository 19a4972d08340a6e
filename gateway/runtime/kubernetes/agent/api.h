/* Requests to the API server as a pod's service account, on the caller's event loop. */
#pragma once

#include <event2/event.h>

#include "base/error.h"
#include "base/json.h"

#define API_GROUP_PATH "/apis/outgate.internal/v1alpha1"
#define API_REPLY_MAX (256 << 20) /* a list, or one event of a watch */

struct api;

struct api_request {
	const char *method, *path;
	const json_t *body; /* may be NULL; under PATCH, a merge patch */
	const char *accept; /* may be NULL */
	long seconds; /* for all of it; 0 for the default */
	/* For a watch: NULL once the server has agreed, and then each event. May send nothing. */
	void (*on_event)(void *context, json_t *event);
	/* `failure` is NULL after a status of 2xx. `status` is 0 if there was none. May be NULL. */
	void (*on_done)(void *context, long status, json_t *reply, const char *failure);
	void *context;
};

/* `account` is the folder with `token` and `ca.crt`. The server is KUBERNETES_SERVICE_HOST. */
must_check struct api *api_new(struct event_base *base, const char *account, struct error *err);

/* Copies what it needs. A failure that nobody waits for is printed. */
void api_send(struct api *api, const struct api_request *request);
