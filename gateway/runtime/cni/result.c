#include "gateway/runtime/cni/result.h"

#include "netns/fence/fence.h"

static const char *const lists[] = { "interfaces", "ips", "routes" };

/* By family_table. */
static const struct {
	const char *version, *address, *gateway, *everywhere;
} families[] = {
	{ "4", FENCE_SANDBOX_V4 "/32", FENCE_GATEWAY_V4, "0.0.0.0/0" },
	{ "6", FENCE_SANDBOX_V6 "/128", FENCE_GATEWAY_V6, "::/0" },
};

static json_t *previous_result(const struct cni_request *request)
{
	json_t *previous = json_object_get(request->config, "prevResult");

	return json_is_null(previous) ? NULL : previous;
}

enum cni_code cni_result_check_previous(const struct cni_request *request, struct error *err)
{
	const json_t *previous = previous_result(request);

	if (!previous && request->operation == CNI_CHECK)
		return cni_fail(CNI_BAD_CONFIGURATION, err, "CHECK needs a prevResult");
	if (previous && !json_is_object(previous))
		return cni_fail(CNI_UNDECODABLE, err, "prevResult must be an object");
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		const json_t *list = json_object_get(previous, lists[i]);

		if (list && !json_is_array(list) && !json_is_null(list))
			return cni_fail(CNI_UNDECODABLE, err, "prevResult's \"%s\" must be a list",
					lists[i]);
	}
	return CNI_OK;
}

/* Takes the item, and returns its index. */
static json_int_t append(json_t *result, const char *key, json_t *item)
{
	if (!json_is_array(json_object_get(result, key)))
		json_object_set_new(result, key, json_array());
	json_array_append_new(json_object_get(result, key), mem_check(item));
	return (json_int_t)json_array_size(json_object_get(result, key)) - 1;
}

static json_t *route_of(size_t family)
{
	return json_pack("{ss ss}", "dst", families[family].everywhere, "gw",
			 families[family].gateway);
}

/* 1.0.0 took `version` from an address, and 1.1.0 gave an interface `mtu`. */
static void add_link(json_t *result, const struct cni_request *request,
		     const struct cni_link_state *survey)
{
	json_t *mtu = request->version >= CNI_1_1_0 ? json_integer(survey->mtu) : NULL;
	json_int_t index =
		append(result, "interfaces",
		       json_pack("{ss ss so* so}", "name", request->interface, "mac", survey->mac,
				 "mtu", mtu, "sandbox", json_of_text(request->netns)));

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		const char *version = request->version < CNI_1_0_0 ? families[i].version : NULL;

		if (!survey->families[i].has_address)
			continue;
		append(result, "ips",
		       json_pack("{ss* ss ss sI}", "version", version, "address",
				 families[i].address, "gateway", families[i].gateway, "interface",
				 index));
		append(result, "routes", route_of(i));
	}
}

json_t *cni_result_make(const struct cni_request *request, const struct cni_link_state *survey)
{
	const json_t *previous = previous_result(request);
	json_t *result = mem_check(previous ? json_deep_copy(previous) : json_object());

	json_object_set_new(result, "cniVersion", json_string(cni_version_names[request->version]));
	add_link(result, request, survey);
	json_object_set_new(result, "dns", json_pack("{s[s]}", "nameservers", FENCE_GATEWAY_V4));
	return result;
}

/* Section 2, "CHECK": a later plugin may have changed things, and then the result says so. */
int cni_result_compare(const struct cni_request *request, const struct cni_link_state *survey,
		       struct error *err)
{
	const char *name = request->interface;
	const json_t *previous = previous_result(request);
	const json_t *ips = json_object_get(previous, "ips");
	const json_t *routes = json_object_get(previous, "routes");
	const json_t *link = cni_find_item(json_object_get(previous, "interfaces"), "name", name,
					   "sandbox", request->netns);
	const char *mac = json_get_text(link, "mac");

	if (!link)
		return error_set(err, "prevResult lists no %s in %s", name, request->netns);
	if (!survey->running)
		return error_set(err, "the container's %s is down", name);
	if (mac && strcasecmp(mac, survey->mac) != 0)
		return error_set(err, "the container's %s has the MAC %s, not %s", name,
				 survey->mac, mac);
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		if (!survey->families[i].has_address &&
		    cni_find_item(ips, "address", families[i].address, NULL, NULL))
			return error_set(err, "the container's %s has lost the address %s", name,
					 families[i].address);
		if (!survey->families[i].has_route &&
		    cni_find_item(routes, "dst", families[i].everywhere, "gw", families[i].gateway))
			return error_set(err, "the container has lost its default route via %s",
					 families[i].gateway);
	}
	return 0;
}
