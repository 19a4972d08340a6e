#include "gateway/runtime/kubernetes/agent/resource.h"

#include "gateway/runtime/kubernetes/agent/mirror.h"

/* The schema admits no other operator, and gives values to In and NotIn alone. */
static bool meets(const json_t *requirement, const json_t *labels)
{
	struct cursor test = cursor_of_text(json_get_text(requirement, "operator") ?: "");
	const json_t *label = json_object_get(labels, json_get_text(requirement, "key"));
	const json_t *values = json_object_get(requirement, "values");
	bool listed = false;

	for (size_t i = 0; i < json_array_size(values); i++)
		listed |= json_equal(label, json_array_get(values, i));
	if (cursor_is(test, "In") || cursor_is(test, "NotIn"))
		return listed == cursor_is(test, "In");
	return (label != NULL) == cursor_is(test, "Exists");
}

bool resource_selects(const json_t *resource, const char *key, const json_t *labels)
{
	const json_t *selector = json_object_get(json_object_get(resource, "spec"), key);
	const json_t *requirements = json_object_get(selector, "matchExpressions");
	const char *name;
	json_t *value;

	json_object_foreach(json_object_get(selector, "matchLabels"), name, value) {
		if (!json_equal(value, json_object_get(labels, name)))
			return false;
	}
	for (size_t i = 0; i < json_array_size(requirements); i++)
		if (!meets(json_array_get(requirements, i), labels))
			return false;
	return true;
}

struct policy *resource_load(const json_t *resource, struct error *err)
{
	const json_t *text = json_object_get(json_object_get(resource, "spec"), "policy");
	auto_free char *name = mem_printf("%s/%s", json_get_text(resource, "kind") ?: "",
					  object_text(resource, "name"));
	struct cursor lines = cursor_of(json_string_value(text) ?: "", json_string_length(text));
	struct policy *policy = policy_new();

	if (policy_add_text(policy, name, lines, err) == 0 && policy_seal(policy, err) == 0)
		return policy;
	policy_free(policy);
	return NULL;
}
