#include "gateway/runtime/kubernetes/agent/status.h"

#include "base/timestamp.h"
#include "gateway/options/command.h"
#include "gateway/runtime/kubernetes/agent/resource.h"

#define WRITES_MAX 16 /* at once */
/* A member that the copy of a resource gets, and that its next version lacks. */
#define CHECKED "checked"

static unsigned int writes;

/* A failure is tried again in a later round. */
static void on_written(void *resource, long status, json_t *reply, const char *failure)
{
	if (failure) {
		cli_message("cannot write the status of %s: %s", object_text(resource, "name"),
			    failure);
		json_object_del(resource, CHECKED);
	}
	json_decref(resource);
	writes--;
}

/* NULL if the resource says so already. */
static json_t *make_condition(const json_t *resource)
{
	json_t *old = json_array_get(
		json_object_get(json_object_get(resource, "status"), "conditions"), 0);
	struct error err;
	struct policy *policy = resource_load(resource, &err);
	auto_json json_t *condition = mem_check(
		json_pack("{ss ss ss so sO* ss}", "type", "Valid", "status",
			  policy ? "True" : "False", "reason", policy ? "Loaded" : "Faulty",
			  "message", json_of_text(policy ? "" : err.text), "observedGeneration",
			  object_meta(resource, "generation"), "lastTransitionTime",
			  timestamp_format(timestamp_now()).text));

	policy_free(policy);
	if (json_equal(json_object_get(old, "status"), json_object_get(condition, "status")))
		json_object_set(condition, "lastTransitionTime",
				json_object_get(old, "lastTransitionTime"));
	return json_equal(old, condition) ? NULL : take_pointer(&condition);
}

static void check(struct mirror *mirror, json_t *resource)
{
	const char *namespace = object_text(resource, "namespace");
	json_t *condition = make_condition(resource);
	auto_json json_t *patch = NULL;
	auto_free char *path = NULL;

	json_object_set_new(resource, CHECKED, json_true());
	if (!condition)
		return;
	/* With the version, the patch cannot land on a later text. */
	patch = mem_check(json_pack("{s{ss} s{s[o]}}", "metadata", "resourceVersion",
				    object_text(resource, "resourceVersion"), "status",
				    "conditions", condition));
	path = mem_printf(API_GROUP_PATH "%s%s%s/%s/status", *namespace ? "/namespaces/" : "",
			  namespace, strrchr(mirror->path, '/'), object_text(resource, "name"));
	writes++;
	api_send(mirror->api, &(struct api_request){ "PATCH", path, patch, .on_done = on_written,
						     .context = json_incref(resource) });
}

void status_update(struct mirror *mirror)
{
	const char *namespace, *name;
	json_t *resources, *resource;

	json_object_foreach(mirror->objects, namespace, resources) {
		json_object_foreach(resources, name, resource) {
			if (mirror->is_current && writes < WRITES_MAX &&
			    !json_object_get(resource, CHECKED))
				check(mirror, resource);
		}
	}
}
