/*
 * The policies that select a pod add up, as the lines of one file do, and with none it reaches
 * nothing. Every ceiling that selects its namespace must allow an attempt too.
 *
 * A tenant writes the policies. So a namespace that no ceiling selects gets one that keeps it from
 * private addresses and from secrets, and a task is handed no secret that a ceiling does not name.
 */
#include "gateway/runtime/kubernetes/agent/terms.h"

#include "base/file.h"
#include "base/text.h"
#include "dns/wire/lines.h"
#include "gateway/runtime/kubernetes/agent/resource.h"
#include "gateway/runtime/kubernetes/agent/secrets.h"
#include "gateway/runtime/kubernetes/pod_terms.h"
#include "gateway/shared/log/log_signature.h"
#include "gateway/shared/policy_statements.h"
#include "gateway/version.h"

#define RESOLV_CONF "/etc/resolv.conf"
#define RESOLV_CONF_MAX 65536
#define VOLUME "%s/pods/%s/volumes/kubernetes.io~empty-dir/outgate"

static json_t *select_among(json_t *resources, const char *key, const json_t *object,
			    struct buffer *versions)
{
	auto_with(strings_free) struct strings names = { 0 };
	json_t *selected = mem_check(json_array()), *resource;
	const char *name;

	json_object_foreach(resources, name, resource) {
		if (resource_selects(resource, key, object_meta(object, "labels")))
			strings_add(&names, name);
	}
	strings_sort(&names);
	for (size_t i = 0; i < names.count; i++) {
		resource = json_object_get(resources, names.items[i]);
		json_array_append(selected, resource);
		buffer_printf(versions, " %s/%lld", object_text(resource, "uid"),
			      json_integer_value(object_meta(resource, "generation")));
	}
	return selected;
}

bool terms_select(const struct agent *agent, const char *namespace, const char *name,
		  const char *uid, struct selection *selection)
{
	const struct mirror *mirrors = agent->mirrors;
	const json_t *pod = mirror_find(&mirrors[MIRROR_PODS], namespace, name);
	const json_t *home = mirror_find(&mirrors[MIRROR_NAMESPACES], "", namespace);
	auto_buffer struct buffer versions = { 0 }, hex = { 0 };
	uint8_t digest[SIGNATURE_DIGEST_SIZE];

	*selection = (struct selection){ .digest = "gone" };
	if (!pod || !home || strcmp(object_text(pod, "uid"), uid) != 0)
		return false;
	selection->pod = pod;
	/* Presets change with the version. */
	buffer_add_text(&versions, OUTGATE_VERSION);
	selection->policies =
		select_among(json_object_get(mirrors[MIRROR_POLICIES].objects, namespace),
			     "podSelector", pod, &versions);
	selection->ceilings = select_among(json_object_get(mirrors[MIRROR_CEILINGS].objects, ""),
					   "namespaceSelector", home, &versions);
	secrets_describe(agent, namespace, &versions);
	signature_digest(buffer_view(&versions), digest);
	text_add_hex(&hex, cursor_of(digest, sizeof(selection->digest) / 2));
	snprintf(selection->digest, sizeof(selection->digest), "%s", buffer_text(&hex));
	return true;
}

void selection_free(struct selection *selection)
{
	json_decref(selection->policies);
	json_decref(selection->ceilings);
}

/* A list of each one's statements. */
static json_t *load_each(const json_t *resources, size_t most, struct error *err)
{
	auto_json json_t *loaded = mem_check(json_array());

	if (json_array_size(resources) > most) {
		error_format(err, "more than %zu of the kind %s apply to the pod", most,
			     json_get_text(json_array_get(resources, 0), "kind"));
		return NULL;
	}
	for (size_t i = 0; i < json_array_size(resources); i++) {
		struct policy *policy = resource_load(json_array_get(resources, i), err);

		if (!policy)
			return NULL;
		json_array_append_new(loaded, statements_of(policy));
		policy_free(policy);
	}
	return take_pointer(&loaded);
}

/* The log is on the node's disk, outside any quota of the tenant's. */
static bool raises_log_limit_alone(const struct judge *judge)
{
	uint64_t limit = judge_limit(judge, LIMIT_LOG);

	for (size_t i = 0; i < judge->ceiling_count; i++)
		if (judge_limit(&(struct judge){ judge->ceilings[i] }, LIMIT_LOG) != JUDGE_NO_LIMIT)
			return false;
	return judge_or_default(LIMIT_LOG, limit) > JUDGE_LOG_DEFAULT;
}

/* Returns statements, ceilings and labels, and fills the judge with the same. */
static json_t *load_rules(const struct selection *selection, struct judge *judge, struct error *err)
{
	auto_json json_t *ceilings = load_each(selection->ceilings, JUDGE_CEILINGS_MAX, err);
	auto_json json_t *policies =
		ceilings ? load_each(selection->policies, TERMS_POLICIES_MAX, err) : NULL;
	auto_json json_t *statements = mem_check(json_array());

	if (!policies)
		return NULL;
	for (size_t i = 0; i < json_array_size(policies); i++)
		json_array_extend(statements, json_array_get(policies, i));
	if (!json_array_size(ceilings))
		json_array_append_new(ceilings,
				      json_pack("[[ss][ss]]", "default-ceiling:1", "allow *:*",
						"default-ceiling:2", "inbound 1-65535"));
	judge->policy = statements_load(statements, err);
	if (!judge->policy || statements_add_ceilings(judge, ceilings, err) < 0)
		return NULL;
	if (raises_log_limit_alone(judge))
		json_array_append_new(json_array_get(ceilings, 0),
				      json_pack("[ss]", "default-ceiling:3", "limit log 4GiB"));
	return mem_check(json_pack("{sO sO s{ss ss}}", "statements", statements, "ceilings",
				   ceilings, "labels", TERMS_LABEL_DIGEST, selection->digest,
				   TERMS_LABEL_CLOSED, "false"));
}

/* The path of its file. */
static char *provide_secret(const struct agent *agent, const struct selection *selection,
			    const struct judge *judge, const char *name, struct error *err)
{
	for (size_t i = 0; i < judge->ceiling_count; i++) {
		if (strings_have(policy_secret_names(judge->ceilings[i]), name))
			continue;
		error_format(err,
			     "the policy uses the secret %s, which takes an EgressCeiling for the "
			     "namespace, and a `secret %s HOST` line in each",
			     name, name);
		return NULL;
	}
	return secrets_provide(agent, object_text(selection->pod, "namespace"), name, err);
}

/* kubelet gave the agent's own pod the cluster's DNS, as it would any pod without a dnsConfig. */
static json_t *describe_dns(const struct agent *agent, const char *namespace, struct error *err)
{
	auto_free char *own = mem_printf("%s.svc.", agent->namespace);
	auto_buffer struct buffer file = { 0 };
	json_t *servers, *searches;
	struct cursor rest, line;

	if (file_read(RESOLV_CONF, RESOLV_CONF_MAX, &file, err) < 0)
		return NULL;
	servers = json_array();
	searches = json_array();
	for (rest = buffer_view(&file); dns_next_line(&rest, &line);) {
		struct cursor keyword = dns_next_word(&line), word;

		while ((word = dns_next_word(&line)).size) {
			bool is_own = cursor_accept(&word, own);

			if (cursor_is(keyword, "nameserver") || cursor_is(keyword, "search"))
				json_array_append_new(
					cursor_is(keyword, "search") ? searches : servers,
					json_sprintf("%s%s%.*s", is_own ? namespace : "",
						     is_own ? ".svc." : "", (int)word.size,
						     word.data));
		}
	}
	return mem_check(json_pack("{so so}", "servers", servers, "searches", searches));
}

json_t *terms_for_start(const struct agent *agent, const struct selection *selection,
			struct error *err)
{
	const struct agent_options *options = agent->options;
	const char *uid = object_text(selection->pod, "uid");
	auto_with(judge_free) struct judge judge = { 0 };
	auto_json json_t *terms = load_rules(selection, &judge, err), *dns = NULL;
	auto_json json_t *secrets = json_array();
	auto_buffer struct buffer held = { 0 };
	const struct strings *names;

	if (!terms || !(dns = describe_dns(agent, object_text(selection->pod, "namespace"), err)))
		return NULL;
	names = policy_secret_names(judge.policy);
	for (size_t i = 0; i < names->count; i++) {
		auto_free char *path =
			provide_secret(agent, selection, &judge, names->items[i], err);

		if (!path)
			return NULL;
		json_array_append_new(secrets, json_sprintf("%s=@%s", names->items[i], path));
		buffer_printf(&held, "%s%s", i ? "," : "", names->items[i]);
	}
	if (held.size)
		json_object_set_new(json_object_get(terms, "labels"), TERMS_LABEL_SECRETS,
				    json_string(buffer_text(&held)));
	json_object_update_new(terms,
			       json_pack("{si sO ss so so sO so}", "version", POD_TERMS_VERSION,
					 "secrets", secrets, "placeholders", uid, "inspectable",
					 json_of_strings(options->inspectable), "log",
					 json_sprintf("%s/", options->log), "dns", dns, "volume",
					 json_sprintf(VOLUME, options->kubelet, uid)));
	return take_pointer(&terms);
}

static bool is_held(const char *held, const char *name)
{
	struct cursor rest = cursor_of_text(held), item;

	while (cursor_split(&rest, ',', &item))
		if (cursor_is(item, name))
			return true;
	return false;
}

/* A `secret` line also narrows what may go to its host, so leaving it out could open more. */
static void close_hosts(json_t *statements, const char *secret)
{
	auto_free char *start = mem_printf("secret %s ", secret);

	for (size_t i = 0; i < json_array_size(statements); i++) {
		json_t *pair = json_array_get(statements, i);
		struct cursor text = cursor_of_text(json_string_value(json_array_get(pair, 1))),
			      host;

		if (cursor_accept(&text, start) && cursor_split(&text, ' ', &host))
			json_array_set_new(pair, 1,
					   json_sprintf("deny %.*s", (int)host.size, host.data));
	}
}

json_t *terms_for_reload(const struct agent *agent, const struct selection *selection,
			 const char *held, struct error *warning, struct error *err)
{
	auto_with(judge_free) struct judge judge = { 0 };
	json_t *request = load_rules(selection, &judge, err);

	if (!request)
		return NULL;
	json_object_set_new(request, "command", json_string("reload"));
	for (size_t i = 0; i < policy_secret_names(judge.policy)->count; i++) {
		const char *name = policy_secret_names(judge.policy)->items[i];
		auto_free char *path = NULL;

		if (is_held(held, name))
			path = provide_secret(agent, selection, &judge, name, err);
		else
			error_format(err, "the pod started without it; make the pod anew");
		if (path)
			continue;
		error_format(warning, "the hosts of the secret %s are closed: %s", name, err->text);
		close_hosts(json_object_get(request, "statements"), name);
	}
	return request;
}

json_t *terms_closed(const char *digest)
{
	return mem_check(json_pack("{ss s[] s{ss ss}}", "command", "reload", "statements", "labels",
				   TERMS_LABEL_DIGEST, digest, TERMS_LABEL_CLOSED, "true"));
}
