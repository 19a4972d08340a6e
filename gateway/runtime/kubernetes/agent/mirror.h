/* A copy of the cluster's objects of one kind, kept current by a list and then a watch. */
#pragma once

#include "gateway/runtime/kubernetes/agent/api.h"

struct mirror {
	const char *path; /* of the collection */
	const char *selector; /* a part of a query, or NULL */
	bool metadata_only;

	/* By namespace, "" for none, and then by name. NULL until the first list has come. */
	json_t *objects;
	bool is_current; /* the last request did not fail */

	struct api *api;
	struct event *changed, *retry;
	char *version; /* from which to watch; NULL to list */
	unsigned int failures;
	uint64_t asked_ms;
};

/* Once the first three members are set. `changed` is a timer, which a change sets off soon. */
void mirror_start(struct mirror *mirror, struct api *api, struct event *changed);

/* NULL if there is none. */
json_t *mirror_find(const struct mirror *mirror, const char *namespace, const char *name);

/* A member of an object's metadata. */
static inline json_t *object_meta(const json_t *object, const char *key)
{
	return json_object_get(json_object_get(object, "metadata"), key);
}

/* The same for a string, and "" if there is none. */
static inline const char *object_text(const json_t *object, const char *key)
{
	return json_string_value(object_meta(object, key)) ?: "";
}
