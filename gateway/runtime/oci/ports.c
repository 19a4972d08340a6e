#include "gateway/runtime/oci/ports.h"

#include "gateway/runtime/oci/engine.h"
#include "gateway/runtime/oci/rootlesskit.h"

static const char *text_or_empty(const json_t *object, const char *key)
{
	const char *text = json_get_text(object, key);

	return text ? text : "";
}

/* `port` is like "80/tcp". An empty HostIp or HostPort leaves the choice to us. */
static int add_binding(const char *port, const json_t *binding, struct strings *published,
		       struct error *err)
{
	const char *address = text_or_empty(binding, "HostIp");
	const char *host_port = text_or_empty(binding, "HostPort");
	const char *protocol = strchrnul(port, '/');
	auto_buffer struct buffer value = { 0 };

	if (*protocol && strcasecmp(protocol, "/tcp") != 0)
		return error_set(err, "-p cannot publish %s, since outgate relays only TCP", port);
	if (strchr(host_port, '-'))
		return error_set(err, "-p cannot choose among the host's ports %s; name one",
				 host_port);
	if (*address && !rootlesskit_can_listen(address))
		return error_set(err,
				 "under rootless Docker, -p cannot listen on %s; name 127.0.0.1, "
				 "[::1], 0.0.0.0 or [::]",
				 address);
	if (*address)
		buffer_printf(&value, strchr(address, ':') ? "[%s]:" : "%s:", address);
	buffer_printf(&value, "%s:%.*s", *host_port ? host_port : "0", (int)(protocol - port),
		      port);
	if (!strings_have(published, buffer_text(&value)))
		strings_add(published, buffer_text(&value));
	return 0;
}

static bool is_default_bridge(const char *network)
{
	return strcmp(network, "default") == 0 || strcmp(network, "bridge") == 0;
}

int ports_load(const json_t *spec, const char *id, struct strings *published, struct error *err)
{
	auto_json json_t *host = NULL;
	json_t *ports, *bindings, *binding;
	const char *port;
	size_t i;

	if (engine_read(spec, id, ENGINE_HOST_CONFIG, &host, err) < 0)
		return -1;
	if (json_is_true(json_object_get(host, "PublishAllPorts")))
		return error_set(err,
				 "-P would let the image choose which ports to open; name each "
				 "with -p, and add --network none");
	ports = json_object_get(host, "PortBindings");
	/* Even without a port, since Docker 28 would fail at our eth0, and not say why. */
	if (is_default_bridge(text_or_empty(host, "NetworkMode")))
		return error_set(
			err, "Docker's bridge would be another way out; add --network none, and "
			     "keep any -p, which outgate then publishes itself");
	json_object_foreach(ports, port, bindings)
		json_array_foreach(bindings, i, binding)
			if (add_binding(port, binding, published, err) < 0)
				return -1;
	return 0;
}
