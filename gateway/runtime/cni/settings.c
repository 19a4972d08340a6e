#include "gateway/runtime/cni/settings.h"

#include "base/ascii.h"

/* The longest name of a pod, and of a ConfigMap's key. */
#define KUBERNETES_NAME_MAX 253

enum shape {
	SHAPE_ANY,
	SHAPE_EMPTY, /* a well-known key that we cannot honour; some runtimes send it zeroed */
	SHAPE_FLAG,
	SHAPE_TEXT,
	SHAPE_PATH,
	SHAPE_FOLDER,
	SHAPE_PAIRS,
};

static const char *const shape_names[] = {
	[SHAPE_FLAG] = "true or false",		[SHAPE_TEXT] = "a string",
	[SHAPE_PATH] = "an absolute path",	[SHAPE_FOLDER] = "an absolute path",
	[SHAPE_PAIRS] = "an object of strings",
};

static const struct key {
	const char *name;
	const char *option; /* that it stands for */
	enum shape shape;
	bool is_list;
} keys[] = {
	/* Section 1, "Plugin configuration objects", and section 3. */
	{ "cniVersion" },
	{ "cniVersions" },
	{ "name" },
	{ "type" },
	{ "capabilities" },
	{ "runtimeConfig" },
	{ "args" },
	{ "prevResult" },
	{ "ipam", NULL, SHAPE_EMPTY },
	{ "dns", NULL, SHAPE_EMPTY },
	{ "ipMasq", NULL, SHAPE_EMPTY },

	{ "delegate", NULL, SHAPE_FOLDER },
	{ "agent", NULL, SHAPE_PATH },
	{ "clusterDomain", NULL, SHAPE_TEXT },
	{ "searchDomains", NULL, SHAPE_TEXT, .is_list = true },
	{ "defaultPolicy", NULL, SHAPE_PATH },
	{ "policyFolder", NULL, SHAPE_FOLDER },
	{ "ceilings", "ceiling", SHAPE_PATH, .is_list = true },
	{ "audit", "audit", SHAPE_FLAG },
	{ "ask", "ask", SHAPE_FLAG },
	{ "askTimeout", "ask-timeout", SHAPE_TEXT },
	{ "labels", "label", SHAPE_PAIRS },
	{ "logFolder", "log", SHAPE_FOLDER },
	{ "group", "group", SHAPE_TEXT },
	{ "signKey", "sign-key", SHAPE_PATH },
	{ "resolvers", "resolver", SHAPE_TEXT, .is_list = true },
	{ "upstreamProxy", "upstream-proxy", SHAPE_TEXT },
	{ "upstreamResolves", "upstream-resolves", SHAPE_FLAG },
	{ "addressPool", "address-pool", SHAPE_TEXT },
};

static bool begins_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Section 5 wants the value in the message, which ends up in a pod's events. */
static enum cni_code unsupported(const char *kind, const char *name, const json_t *value,
				 struct error *err)
{
	auto_free char *text = mem_check(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY));

	return cni_fail(CNI_UNSUPPORTED_FIELD, err, "outgate does not support the %s \"%s\": %s",
			kind, name,
			strchr(text, '@') ? "(a value that may hold a password)" : text);
}

static bool is_empty(const json_t *value)
{
	return json_is_null(value) || json_is_false(value) ||
	       (json_is_object(value) && !json_object_size(value)) ||
	       (json_is_array(value) && !json_array_size(value));
}

static bool add_pairs(struct strings *words, const struct key *key, json_t *pairs)
{
	const char *name;
	json_t *value;

	json_object_foreach(pairs, name, value) {
		if (!json_is_string(value) || strchr(name, '='))
			return false;
		strings_take(words,
			     mem_printf("--%s=%s=%s", key->option, name, json_string_value(value)));
	}
	return json_is_object(pairs);
}

/* False if the value has the wrong shape. */
static bool add_value(struct strings *words, const struct key *key, json_t *value)
{
	const char *text = json_string_value(value);

	if (key->shape == SHAPE_PAIRS)
		return add_pairs(words, key, value);
	if (key->shape == SHAPE_FLAG) {
		if (json_is_true(value))
			strings_take(words, mem_printf("--%s", key->option));
		return json_is_boolean(value);
	}
	/* A runtime starts its plugins in no particular folder. */
	if (!text || (key->shape != SHAPE_TEXT && text[0] != '/'))
		return false;
	if (key->option)
		strings_take(words, mem_printf("--%s=%s%s", key->option, text,
					       key->shape == SHAPE_FOLDER ? "/" : ""));
	return true;
}

static bool add_list(struct strings *words, const struct key *key, json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!add_value(words, key, json_array_get(list, i)))
			return false;
	return json_is_array(list);
}

static enum cni_code read_key(struct strings *words, const char *name, json_t *value,
			      struct error *err)
{
	const struct key *key = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strcmp(name, keys[i].name) == 0)
			key = &keys[i];
	if (key ? key->shape == SHAPE_ANY : begins_with(name, "cni.dev/"))
		return CNI_OK;
	if (!key || key->shape == SHAPE_EMPTY)
		return key && is_empty(value) ? CNI_OK : unsupported("key", name, value, err);
	if (key->is_list ? add_list(words, key, value) : add_value(words, key, value))
		return CNI_OK;
	return cni_fail(CNI_BAD_CONFIGURATION, err, "\"%s\" must be %s%s", name,
			key->is_list ? "a list, and each item " : "", shape_names[key->shape]);
}

/* Never ".", "..", or the "..data" of a ConfigMap's volume. */
static bool is_plain_name(struct cursor text)
{
	struct cursor name = cursor_span(&text, ascii_is_name_byte);

	return name.size && name.size <= KUBERNETES_NAME_MAX && !text.size && name.data[0] != '.';
}

static char **find_argument(struct cni_settings *settings, struct cursor name)
{
	if (cursor_is(name, "K8S_POD_NAME"))
		return &settings->pod;
	if (cursor_is(name, "K8S_POD_NAMESPACE"))
		return &settings->pod_namespace;
	return cursor_is(name, "K8S_POD_UID") ? &settings->pod_uid : NULL;
}

/* By the CNI conventions, an argument that a plugin does not know takes IgnoreUnknown. */
static int read_arguments(struct cni_settings *settings, struct cursor rest, struct error *err)
{
	struct cursor value, name, unknown = { 0 };
	bool ignore_unknown = false;

	while (cursor_split(&rest, ';', &value)) {
		char **slot;

		if (!cursor_until(&value, '=', &name) || !name.size)
			return error_set(err, "write KEY=VALUE pairs, with ';' between them");
		slot = find_argument(settings, name);
		if (slot && (*slot || (value.size && !is_plain_name(value))))
			return error_set(err, "%.*s is given twice, or is not a name",
					 (int)name.size, name.data);
		if (slot)
			*slot = value.size ? mem_strndup(value.data, value.size) : NULL;
		else if (cursor_is(name, "IgnoreUnknown"))
			ignore_unknown = cursor_is(value, "1") || cursor_is_nocase(value, "true");
		else if (!cursor_is(name, "K8S_POD_INFRA_CONTAINER_ID"))
			unknown = name;
	}
	if (unknown.size && !ignore_unknown && !settings->delegate)
		return error_set(err,
				 "outgate does not support %.*s; remove it, or add "
				 "IgnoreUnknown=1",
				 (int)unknown.size, unknown.data);
	return 0;
}

static enum cni_code read_annotations(struct cni_settings *settings, json_t *annotations,
				      struct error *err)
{
	const char *name;
	json_t *value;

	json_object_foreach(annotations, name, value) {
		if (strncasecmp(name, "outgate", strlen("outgate")) != 0)
			continue;
		if (strcmp(name, CNI_POLICY_ANNOTATION) != 0)
			return unsupported("annotation", name, value, err);
		settings->pod_policy = json_string_value(value);
		if (!settings->pod_policy || !is_plain_name(cursor_of_text(settings->pod_policy)))
			return cni_fail(
				CNI_POLICY_REFUSED, err,
				"the annotation " CNI_POLICY_ANNOTATION
				" must be a file's name: up to %d letters, digits, hyphens, "
				"underscores and dots, with no dot first",
				KUBERNETES_NAME_MAX);
	}
	if (settings->pod_policy && !settings->policy_folder)
		return cni_fail(CNI_BAD_CONFIGURATION, err,
				"the pod has the annotation " CNI_POLICY_ANNOTATION
				", but the network has no \"policyFolder\" to find it in");
	if (settings->pod_policy && !settings->pod_namespace)
		return cni_fail(CNI_BAD_VARIABLE, err,
				"the pod has the annotation " CNI_POLICY_ANNOTATION
				", but CNI_ARGS has no K8S_POD_NAMESPACE");
	return CNI_OK;
}

static enum cni_code read_pod(struct cni_settings *settings, const struct cni_request *request,
			      struct error *err)
{
	json_t *given = json_object_get(request->config, "runtimeConfig"), *value;
	json_t *annotations = json_object_get(given, CNI_ANNOTATIONS);
	const char *name;

	if (request->args && read_arguments(settings, cursor_of_text(request->args), err) < 0) {
		error_format_prefix(err, "CNI_ARGS");
		return CNI_BAD_VARIABLE;
	}
	json_object_foreach(given, name, value) {
		if (!settings->delegate && strcmp(name, CNI_ANNOTATIONS) != 0 && !is_empty(value))
			return unsupported("capability", name, value, err);
	}
	if (settings->agent)
		return CNI_OK;
	/* The pod may have asked for less than the default. kubelet annotates every pod. */
	if (settings->policy_folder && settings->pod_namespace && !json_is_object(annotations))
		return cni_fail(CNI_BAD_CONFIGURATION, err,
				"the runtime sent no annotations, so the pod's policy is unknown; "
				"add \"capabilities\": {\"" CNI_ANNOTATIONS "\": true}");
	return read_annotations(settings, annotations, err);
}

enum cni_code cni_settings_read(struct cni_settings *settings, const struct cni_request *request,
				struct error *err)
{
	const char *name;
	json_t *value;

	*settings = (struct cni_settings){
		.agent = json_get_text(request->config, "agent"),
		.delegate = json_get_text(request->config, "delegate"),
		.default_policy = json_get_text(request->config, "defaultPolicy"),
		.policy_folder = json_get_text(request->config, "policyFolder"),
	};
	json_object_foreach(request->config, name, value) {
		enum cni_code code = read_key(&settings->words, name, value, err);

		if (code)
			return code;
	}
	if (settings->agent && json_is_true(json_object_get(request->config, "audit")))
		return cni_fail(CNI_BAD_CONFIGURATION, err,
				"\"audit\" would open the pods that the agent closes; remove it");
	return request->operation == CNI_ADD ? read_pod(settings, request, err) : CNI_OK;
}

void cni_settings_free(struct cni_settings *settings)
{
	strings_free(&settings->words);
	free(take_pointer(&settings->pod));
	free(take_pointer(&settings->pod_namespace));
	free(take_pointer(&settings->pod_uid));
}
