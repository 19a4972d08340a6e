#include "gateway/runtime/oci/spec_fit.h"

#include "base/host_path.h"
#include "base/json_keys.h"
#include "gateway/monitor/selinux.h"
#include "gateway/runtime/oci/oci_json.h"
#include "gateway/runtime/oci/roots.h"
#include "gateway/shared/trust_store.h"

#define CA_BUNDLE "/ca-bundle.pem"
#define JAVA_STORE "/cacerts"

static bool is_step(const json_t *task)
{
	return json_is_true(json_object_get(task, "is_step"));
}

static bool is_proxy_variable(const char *name)
{
	return !strcasecmp(name, "http_proxy") || !strcasecmp(name, "https_proxy") ||
	       !strcasecmp(name, "no_proxy");
}

json_t *spec_environment(const json_t *task)
{
	const char *bundle = is_step(task) ? SPEC_STEP_FOLDER CA_BUNDLE : SPEC_FOLDER CA_BUNDLE;
	json_t *variables = mem_check(json_object()), *value;
	const char *name;

	json_object_foreach(json_object_get(task, "env"), name, value) {
		if (json_equal(value, json_object_get(task, "ca_bundle")))
			json_object_set_new(variables, name, json_string(bundle));
		else if (is_proxy_variable(name) &&
			 json_is_true(json_object_get(task, "has_peers")))
			json_object_set_new(variables, name, json_null());
		else
			json_object_set(variables, name, value);
	}
	return variables;
}

/* The image's own options for Java stay. */
static void name_java_store(json_t *env, const char *store)
{
	auto_free char *variable = trust_java_variable(store, NULL);

	for (size_t i = 0; i < json_array_size(env); i++) {
		const char *entry = json_string_value(json_array_get(env, i));

		if (!trust_is_java_variable(entry))
			continue;
		free(variable);
		variable = trust_java_variable(store, entry);
		json_array_remove(env, i--);
	}
	json_array_append_new(env, json_of_text(variable));
}

int spec_set_environment(json_t *process, json_t *variables, struct error *err)
{
	json_t *env = oci_json_member(process, "env", JSON_ARRAY), *value;
	const char *name, *roots;

	if (!env)
		return error_set(err, "the container has no process, or its env is not an array");
	for (size_t i = json_array_size(env); i--;) {
		const char *entry = json_string_value(json_array_get(env, i));

		if (entry && json_object_getn(variables, entry, strcspn(entry, "=")))
			json_array_remove(env, i);
	}
	json_object_foreach(variables, name, value)
		if (json_is_string(value))
			json_array_append_new(
				env, json_sprintf("%s=%s", name, json_string_value(value)));
	roots = json_get_text(variables, "SSL_CERT_FILE");
	if (roots && strcmp(roots, SPEC_FOLDER CA_BUNDLE) == 0)
		name_java_store(env, TRUST_JAVA_STORE);
	if (roots && strcmp(roots, SPEC_STEP_FOLDER CA_BUNDLE) == 0)
		name_java_store(env, SPEC_STEP_FOLDER JAVA_STORE);
	return 0;
}

static void mount_file(json_t *mounts, const char *source, const char *destination)
{
	size_t index;

	if (spec_find_mount(mounts, destination, &index))
		json_array_remove(mounts, index);
	/* A user namespace may not clear these flags, and /run often has them. */
	json_array_append_new(mounts,
			      json_pack("{so ss ss s[sssss]}", "destination",
					json_of_text(destination), "type", "bind", "source", source,
					"options", "bind", "ro", "nosuid", "nodev", "noexec"));
}

/* In a volume, the mount point could not be made, or would be left among the operator's files. */
static void add_anchor(const json_t *mounts, const char *root, struct strings *bundles)
{
	auto_free char *folder = roots_find_anchors(root);

	if (!folder)
		return;
	for (size_t i = 0; i < json_array_size(mounts); i++) {
		auto_free char *place = spec_destination(json_array_get(mounts, i));

		if (path_within(folder, place))
			return;
	}
	strings_take(bundles, path_join(folder, TRUST_ANCHOR_NAME));
}

static void mount_roots(json_t *mounts, const char *root, const json_t *task)
{
	auto_with(strings_free) struct strings bundles = { 0 }, stores = { 0 };

	strings_add(&bundles, is_step(task) ? SPEC_STEP_FOLDER CA_BUNDLE : SPEC_FOLDER CA_BUNDLE);
	strings_add(&stores, is_step(task) ? SPEC_STEP_FOLDER JAVA_STORE : TRUST_JAVA_STORE);
	/* A step may replace its store, as update-ca-certificates does, or copy it into the layer.
	 */
	if (root && !is_step(task)) {
		roots_find(root, &bundles, &stores);
		add_anchor(mounts, root, &bundles);
	}
	for (size_t i = 0; i < bundles.count; i++)
		mount_file(mounts, json_get_text(task, "ca_bundle"), bundles.items[i]);
	for (size_t i = 0; i < stores.count; i++)
		mount_file(mounts, json_get_text(task, "java_cacerts"), stores.items[i]);
}

static void add_hook(json_t *hooks, const struct strings *words)
{
	json_t *args = json_of_strings(words);

	json_array_append_new(hooks,
			      json_pack("{sO so}", "path", json_array_get(args, 0), "args", args));
}

/* config-linux.md, "Mount Label": a runtime gives that to no file that is bound in. */
static int label_own_files(const json_t *spec, const json_t *task, struct error *err)
{
	const char *label = json_get_text(json_object_get(spec, "linux"), "mountLabel");
	auto_free char *folder = path_parent(json_get_text(task, "resolv_conf"));
	json_t *mount;
	size_t i;

	json_array_foreach(json_object_get(spec, "mounts"), i, mount) {
		const char *source = json_get_text(mount, "source");
		auto_free char *parent = source && source[0] == '/' ? path_parent(source) : NULL;

		if (label && label[0] && parent && strcmp(parent, folder) == 0 &&
		    selinux_share(source, label, err) < 0)
			return -1;
	}
	return 0;
}

int spec_fit(json_t *spec, const json_t *task, const struct strings *hook, struct error *err)
{
	auto_json json_t *variables = spec_environment(task);
	json_t *mounts = oci_json_member(spec, "mounts", JSON_ARRAY);
	json_t *hooks = oci_json_member(oci_json_member(spec, "hooks", JSON_OBJECT),
					"createRuntime", JSON_ARRAY);

	if (!mounts || !hooks)
		return error_set(err,
				 "the container's mounts or hooks are not as the OCI specifies");
	mount_file(mounts, json_get_text(task, "resolv_conf"), "/etc/resolv.conf");
	if (json_get_text(task, "hosts"))
		mount_file(mounts, json_get_text(task, "hosts"), "/etc/hosts");
	if (json_get_text(task, "ca_bundle"))
		mount_roots(mounts, json_get_text(json_object_get(spec, "root"), "path"), task);
	if (label_own_files(spec, task, err) < 0)
		return -1;
	/* Last, so that it sees any link that another hook has added. */
	if (hook)
		add_hook(hooks, hook);
	return spec_set_environment(json_object_get(spec, "process"), variables, err);
}
