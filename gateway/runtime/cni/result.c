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

static int read_address(const json_t *item, struct fence_addresses *addresses, struct error *err)
{
	const char *given = json_get_text(item, "address");
	struct cursor rest = cursor_of_text(given ? given : ""), text;
	struct ip ip, *slot;

	if (!cursor_until(&rest, '/', &text) || !ip_parse(text, &ip))
		return error_set(err, "its result has an address that is not ADDRESS/PREFIX");
	slot = &addresses->of[family_of(&ip) - family_table];
	if (slot->family)
		return error_set(err,
				 "it gave the pod both %s and %s, but a fenced pod has one "
				 "address of each family",
				 ip_format(slot).text, ip_format(&ip).text);
	*slot = ip;
	return 0;
}

/* Not by its name, since Calico gives that of the node's end. */
static bool is_pods(const json_t *link, const char *netns)
{
	return cni_member_is(link, "sandbox", netns) && !cni_member_is(link, "name", "lo");
}

int cni_result_read_addresses(const json_t *result, const char *netns, const char *interface,
			      struct fence_addresses *addresses, struct error *err)
{
	const json_t *links = json_object_get(result, "interfaces"), *item;
	size_t i, count = 0;

	*addresses = (struct fence_addresses){ 0 };
	json_array_foreach(links, i, item) {
		count += is_pods(item, netns);
	}
	if (count > 1)
		return error_set(err,
				 "it gave the pod a second network, but a fenced pod has only %s",
				 interface);
	/* To containerd, an address without an interface is the pod's. */
	json_array_foreach(json_object_get(result, "ips"), i, item) {
		const json_t *index = json_object_get(item, "interface");
		const json_t *link =
			json_is_integer(index)
				? json_array_get(links, (size_t)json_integer_value(index))
				: NULL;

		if ((!link || is_pods(link, netns) || cni_member_is(link, "name", interface)) &&
		    read_address(item, addresses, err) < 0)
			return -1;
	}
	if (!addresses->of[0].family && !addresses->of[1].family)
		return error_set(err, "it gave %s no address", interface);
	return 0;
}

json_t *cni_result_adopt(const struct cni_request *request, const json_t *given, const char *side)
{
	json_t *result = mem_check(json_deep_copy(given)), *item;
	size_t i;

	json_object_set_new(result, "cniVersion", json_string(cni_version_names[request->version]));
	json_array_foreach(json_object_get(result, "interfaces"), i, item) {
		if (!cni_member_is(item, "sandbox", side))
			continue;
		json_object_set_new(item, "sandbox", json_of_text(request->netns));
		json_object_del(item, "mtu");
		if (cni_member_is(item, "name", request->interface))
			json_object_set_new(item, "mac", json_string(FENCE_SANDBOX_MAC));
	}
	json_array_foreach(json_object_get(result, "ips"), i, item) {
		const char *address = json_get_text(item, "address");

		json_object_del(item, "version");
		if (request->version < CNI_1_0_0 && address)
			json_object_set_new(item, "version",
					    json_string(strchr(address, ':') ? "6" : "4"));
	}
	return result;
}

int cni_result_compare_pod(const struct cni_request *request,
			   const struct fence_addresses *addresses,
			   const struct cni_link_state *survey, struct error *err)
{
	if (!survey->running)
		return error_set(err, "the container's %s is down", request->interface);
	if (!survey->families[0].has_address)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (addresses->of[i].family &&
		    !(survey->families[i].has_address && survey->families[i].has_route))
			return error_set(
				err, "the container has lost the address %s, or its default route",
				ip_format(&addresses->of[i]).text);
	return 0;
}
