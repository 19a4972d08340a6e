#include "gateway/runtime/cni/pod_dns.h"

#include "base/file.h"
#include "dns/resolver/resolver.h"
#include "dns/wire/lines.h"
#include "policy/terms/address_class.h"

#define NODE_CONF "/etc/resolv.conf"
#define NODE_CONF_MAX (1 << 20)
#define CLUSTER_DOMAIN "cluster.local"

/* The conventions spell the keys in lower case, and containerd with a capital. */
static const json_t *given_list(const struct cni_request *request, const char *key,
				const char *capital)
{
	const json_t *dns =
		json_object_get(json_object_get(request->config, "runtimeConfig"), "dns");

	return json_object_get(dns, json_object_get(dns, key) ? key : capital);
}

static bool is_same_server(const char *listed, const json_t *wanted)
{
	union ip_socket server;
	struct error unsaid;
	struct ip one, other;

	if (!json_is_string(wanted) ||
	    !ip_parse(cursor_of_text(json_string_value(wanted)), &other) ||
	    resolver_parse_server(listed, &server, &unsaid) < 0)
		return false;
	one = ip_from_socket(&server, NULL);
	return ip_equal(&one, &other);
}

/* A pod that names none of them gets them all. */
static void choose_servers(const json_t *wanted, struct strings *resolvers)
{
	struct strings chosen = { 0 };

	for (size_t i = 0; i < json_array_size(wanted); i++)
		for (size_t j = 0; j < resolvers->count; j++)
			if (is_same_server(resolvers->items[j], json_array_get(wanted, i)) &&
			    !strings_have(&chosen, resolvers->items[j]))
				strings_add(&chosen, resolvers->items[j]);
	if (!chosen.count)
		return;
	strings_free(resolvers);
	*resolvers = chosen;
}

static int check_node_servers(struct cursor conf, struct error *err)
{
	union ip_socket servers[RESOLVER_SERVERS_MAX];

	for (size_t i = resolver_parse_conf(conf, -1, servers); i--;) {
		struct ip address = ip_from_socket(&servers[i], NULL);

		if (address_classify(&address, NULL) != ADDRESS_HOST)
			return 0;
	}
	return error_set(err, "the node's resolver is on its loopback, which a pod cannot reach; "
			      "name the cluster's DNS Service in \"resolvers\"");
}

static bool add_domain(struct strings *listed, struct cursor text)
{
	struct name name;

	if (!name_parse(text, &name))
		return false;
	strings_add(listed, name.text);
	return true;
}

/* In the order of SEARCH_NAMESPACE and its kin. */
static int list_cluster_domains(const struct cni_request *request, const char *pod_namespace,
				struct strings *listed, struct error *err)
{
	const char *given = json_get_text(request->config, "clusterDomain");
	const char *domain = given ? given : CLUSTER_DOMAIN;
	auto_free char *own = mem_printf("%s.svc.%s", pod_namespace, domain);

	if (!add_domain(listed, cursor_of_text(own)) ||
	    !add_domain(listed, cursor_of_text(own + strlen(pod_namespace) + 1)) ||
	    !add_domain(listed, cursor_of_text(domain)))
		return error_set(err, "\"clusterDomain\" must be a name, such as " CLUSTER_DOMAIN);
	return 0;
}

/* kubelet puts the node's own behind the cluster's. */
static int list_other_domains(const struct cni_request *request, struct cursor conf,
			      struct strings *listed, struct error *err)
{
	const json_t *item;
	struct cursor line;
	size_t i;

	while (dns_next_line(&conf, &line))
		if (cursor_is(dns_next_word(&line), "search"))
			for (struct cursor word; (word = dns_next_word(&line)).size;)
				add_domain(listed, word);
	json_array_foreach(json_object_get(request->config, "searchDomains"), i, item) {
		if (!add_domain(listed, cursor_of_text(json_string_value(item))))
			return error_set(err, "\"searchDomains\": %s is not a name",
					 json_string_value(item));
	}
	return 0;
}

static void take_domain(struct search_list *search, const struct strings *listed, const char *text)
{
	struct name name;

	if (!text || !name_parse(cursor_of_text(text), &name) || !strings_have(listed, name.text))
		return;
	for (size_t i = 0; i < search->count; i++)
		if (name_equal(&search->domains[i], &name))
			return;
	if (search->count < SEARCH_DOMAINS_MAX)
		search->domains[search->count++] = name;
}

static bool begins_with_cluster(const struct search_list *search)
{
	const struct name *domains = search->domains;
	const char *dot = strchr(domains[SEARCH_NAMESPACE].text, '.');
	struct cursor services = cursor_of_text(domains[SEARCH_SERVICES].text);

	return search->count >= SEARCH_CLUSTER_COUNT && dot && cursor_is(services, dot + 1) &&
	       cursor_accept(&services, "svc.") &&
	       cursor_is(services, domains[SEARCH_CLUSTER].text);
}

static void find_cluster_domain(const struct strings *listed, struct name *domain)
{
	for (size_t i = 0; i < listed->count; i++) {
		struct cursor rest = cursor_of_text(listed->items[i]);

		if (cursor_accept(&rest, "svc.") && name_parse(rest, domain))
			return;
	}
}

static void take_terms(const json_t *terms, struct strings *resolvers, struct strings *listed)
{
	const json_t *servers = json_object_get(terms, "servers"), *item;
	size_t i;

	if (json_array_size(servers))
		strings_free(resolvers);
	json_array_foreach(servers, i, item) {
		strings_add(resolvers, json_string_value(item) ?: "");
	}
	json_array_foreach(json_object_get(terms, "searches"), i, item) {
		add_domain(listed, cursor_of_text(json_string_value(item) ?: ""));
	}
}

int pod_dns_read(const struct cni_request *request, const char *pod_namespace, const json_t *terms,
		 struct strings *resolvers, struct search_list *search, struct error *err)
{
	const json_t *wanted = given_list(request, "searches", "Searches");
	auto_with(strings_free) struct strings listed = { 0 };
	auto_buffer struct buffer conf = { 0 };

	take_terms(terms, resolvers, &listed);
	if ((file_read(NODE_CONF, NODE_CONF_MAX, &conf, err) < 0 && errno != ENOENT) ||
	    (!resolvers->count && check_node_servers(buffer_view(&conf), err) < 0) ||
	    (pod_namespace && !listed.count &&
	     list_cluster_domains(request, pod_namespace, &listed, err) < 0) ||
	    list_other_domains(request, buffer_view(&conf), &listed, err) < 0)
		return -1;
	choose_servers(given_list(request, "servers", "Servers"), resolvers);
	/* A runtime without the capability says nothing, and the usual list is the best guess. */
	for (size_t i = 0; i < (wanted ? json_array_size(wanted) : listed.count); i++)
		take_domain(search, &listed,
			    wanted ? json_string_value(json_array_get(wanted, i))
				   : listed.items[i]);
	search->has_cluster = begins_with_cluster(search);
	find_cluster_domain(&listed, &search->cluster);
	return 0;
}
