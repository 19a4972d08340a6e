/*
 * The dialler's own address guard. It knows no names, so it lets through what some name could
 * lead to under the policy (reach.h) or an approval, the configured resolvers, and the upstream
 * proxy.
 */
#include "base/units.h"
#include "gateway/dialler/dialler.h"
#include "policy/terms/address_class.h"

static const union ip_socket *find_among(const struct dialler_resolvers *resolvers,
					 const struct dialler_order *order)
{
	for (size_t i = 0; i < resolvers->count; i++) {
		uint16_t port;
		struct ip address = ip_from_socket(&resolvers->items[i], &port);

		if (port == order->port && ip_equal(&address, &order->address))
			return &resolvers->items[i];
	}
	return NULL;
}

/* On some clouds the resolver is port 53 of a metadata address. */
static const union ip_socket *find_resolver(const struct dialler *dialler,
					    const struct dialler_order *order)
{
	const union ip_socket *current = find_among(&dialler->resolvers, order);

	if (current || units_now_ms() >= dialler->former_until_ms)
		return current;
	return find_among(&dialler->former_resolvers, order);
}

/* The worker resolves a proxy that has a name, so of that only the port is known. */
static bool is_upstream_proxy(const struct dialler *dialler, const struct dialler_order *order)
{
	const struct destination *proxy = &dialler->upstream_proxy;

	return proxy->port && proxy->port == order->port &&
	       (proxy->name.size || ip_equal(&proxy->address, &order->address));
}

static bool reaches(const struct dialler *dialler, const struct reach *reach,
		    const struct dialler_order *order)
{
	if (reach_includes(reach, &order->address, order->port, &dialler->own))
		return true;
	for (size_t i = 0; i < dialler->approvals.count; i++) {
		const struct approval *each = &dialler->approvals.items[i];

		if (each->to.port == order->port && approval_opens(each) &&
		    reach_by_approval(reach, &each->to, &order->address, &dialler->own))
			return true;
	}
	return false;
}

static bool is_published(const struct dialler_inward *inward, const struct dialler_order *order)
{
	bool by_way = false, to_port = false;

	for (size_t i = 0; i < ARRAY_SIZE(inbound_ways); i++)
		by_way |= inbound_ways[i].side == inward->side &&
			  !strcmp(inbound_ways[i].address, ip_format(&order->address).text);
	for (size_t i = 0; i < inward->ports.count; i++)
		to_port |= order->port >= inward->ports.ranges[i].first &&
			   order->port <= inward->ports.ranges[i].last;
	return by_way && to_port && !order->source_port;
}

static bool may_dial(const struct dialler *dialler, const struct dialler_order *order)
{
	enum address_class class = address_classify(&order->address, &dialler->own);

	if (dialler->inward)
		return is_published(dialler->inward, order);
	if (is_upstream_proxy(dialler, order))
		return class != ADDRESS_METADATA;
	if (dialler->upstream_proxy.port && class == ADDRESS_PUBLIC)
		return false;
	return reaches(dialler, dialler->reach, order) ||
	       (dialler->next_reach && reaches(dialler, dialler->next_reach, order));
}

static bool vet(const struct dialler *dialler, const struct dialler_order *order,
		union ip_socket *to)
{
	const union ip_socket *resolver = find_resolver(dialler, order);

	if (resolver)
		*to = *resolver;
	else
		ip_to_socket(&order->address, order->port, to);
	return resolver || (order->kind == ORDER_DIAL && may_dial(dialler, order));
}

/* The worker may have heard of a new resolver, or of an address that the host gave up, first. */
bool dialler_vet(struct dialler *dialler, const struct dialler_order *order, union ip_socket *to)
{
	if (vet(dialler, order, to))
		return true;
	if (dialler->catch_up)
		dialler->catch_up(dialler);
	return vet(dialler, order, to);
}
