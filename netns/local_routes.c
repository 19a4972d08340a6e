/*
 * A route counts whatever table it is in, with one exception. A transparent proxy on the host keeps
 * `local default` in a table that only marked packets consult, and that does not make the internet
 * the host's. So a route for everything counts only as far as a rule leads our own packets to it.
 */
#include "netns/local_routes.h"

#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "netns/link.h"

/* Everything is often written as two halves, which outrank a default route. */
#define EVERYTHING_PREFIX 1
#define LINK_LOCAL_PREFIX 10

static const struct kind {
	uint8_t family, type;
	uint32_t link; /* 0 for any */
} kinds[] = {
	{ AF_INET, RTN_LOCAL },	  { AF_INET, RTN_BROADCAST },
	{ AF_INET, RTN_ANYCAST }, { AF_INET, RTN_UNICAST, LINK_LOOPBACK },
	{ AF_INET6, RTN_LOCAL },  { AF_INET6, RTN_ANYCAST },
};

struct route {
	struct ip_range range;
	uint32_t table;
};

struct search {
	struct ip_list *list;
	struct route *catch_alls;
	size_t catch_all_count;
};

/* A route's header and a rule's are of one size. An attribute that is missing reads as 0. */
static uint32_t number_of(const struct nlmsghdr *message, uint16_t type)
{
	const struct nlattr *number = netlink_find(message, sizeof(struct rtmsg), type);

	return number ? mnl_attr_get_u32(number) : 0;
}

static struct ip_range range_of(const struct nlmsghdr *message, uint16_t type, uint8_t family,
				uint8_t prefix)
{
	const struct nlattr *first = netlink_find(message, sizeof(struct rtmsg), type);
	struct ip ip =
		first ? ip_from_bytes(family, mnl_attr_get_payload(first)) : (struct ip){ family };

	return ip_range_of(&ip, prefix);
}

static void add_range(struct ip_list *list, struct ip_range range)
{
	if (list->range_count &&
	    !memcmp(&list->ranges[list->range_count - 1], &range, sizeof(range)))
		return;
	list->ranges = mem_grow(list->ranges, list->range_count, sizeof(*list->ranges));
	list->ranges[list->range_count++] = range;
}

bool local_routes_ignore(const struct ip *address)
{
	static const struct ip_range link_local = { { AF_INET6, { 0xfe, 0x80 } },
						    LINK_LOCAL_PREFIX };

	return ip_in_range(address, &link_local);
}

bool local_routes_include(const struct nlmsghdr *route)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(route);
	struct ip_range range = range_of(route, RTA_DST, header->rtm_family, header->rtm_dst_len);

	if (range.prefix >= LINK_LOCAL_PREFIX && local_routes_ignore(&range.first))
		return false;
	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++)
		if (header->rtm_family == kind->family && header->rtm_type == kind->type &&
		    (!kind->link || number_of(route, RTA_OIF) == kind->link))
			return true;
	return false;
}

static void take_route(void *context, const struct nlmsghdr *reply)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(reply);
	struct search *search = context;
	struct route route;

	if (!local_routes_include(reply))
		return;
	route.range = range_of(reply, RTA_DST, header->rtm_family, header->rtm_dst_len);
	route.table = number_of(reply, RTA_TABLE);
	if (route.range.prefix > EVERYTHING_PREFIX) {
		add_range(search->list, route.range);
		return;
	}
	search->catch_alls = mem_grow(search->catch_alls, search->catch_all_count, sizeof(route));
	search->catch_alls[search->catch_all_count++] = route;
}

/* Ours have no mark, and to a rule they come in by loopback. Other selectors may hold for them. */
static bool may_select_our_packets(const struct nlmsghdr *rule)
{
	const struct nlattr *link = netlink_find(rule, sizeof(struct fib_rule_hdr), FRA_IIFNAME);

	return !number_of(rule, FRA_FWMARK) && (!link || strcmp(mnl_attr_get_str(link), "lo") == 0);
}

static void take_rule(void *context, const struct nlmsghdr *reply)
{
	const struct fib_rule_hdr *header = mnl_nlmsg_get_payload(reply);
	bool inverted = header->flags & FIB_RULE_INVERT;
	struct search *search = context;

	if (header->action != FR_ACT_TO_TBL || (!inverted && !may_select_our_packets(reply)))
		return;
	for (size_t i = 0; i < search->catch_all_count; i++) {
		const struct route *route = &search->catch_alls[i];
		struct ip_range led;

		if (route->table != number_of(reply, FRA_TABLE) ||
		    route->range.first.family != header->family)
			continue;
		led = range_of(reply, FRA_DST, header->family, inverted ? 0 : header->dst_len);
		if (led.prefix < route->range.prefix)
			add_range(search->list, route->range);
		else if (ip_in_range(&led.first, &route->range))
			add_range(search->list, led);
	}
}

static int list_routes(int fd, const struct kind *kind, struct search *search)
{
	union netlink_request request;
	struct rtmsg *header = netlink_begin(&request, RTM_GETROUTE, NLM_F_DUMP, sizeof(*header));

	header->rtm_family = kind->family;
	header->rtm_type = kind->type;
	if (kind->link)
		mnl_attr_put_u32(&request.header, RTA_OIF, kind->link);
	return netlink_ask(fd, &request, take_route, search);
}

/* A kernel without policy routing has no rules to list, and consults every table that it has. */
static int list_rules(int fd, struct search *search)
{
	union netlink_request request;

	netlink_begin(&request, RTM_GETRULE, NLM_F_DUMP, sizeof(struct fib_rule_hdr));
	if (netlink_ask(fd, &request, take_rule, search) == 0)
		return 0;
	if (errno != EOPNOTSUPP)
		return -1;
	for (size_t i = 0; i < search->catch_all_count; i++)
		add_range(search->list, search->catch_alls[i].range);
	return 0;
}

int local_routes_list(int fd, struct ip_list *list)
{
	struct search search = { list };
	int result = 0;

	for (size_t i = 0; i < ARRAY_SIZE(kinds) && result == 0; i++)
		result = list_routes(fd, &kinds[i], &search);
	if (result == 0 && search.catch_all_count)
		result = list_rules(fd, &search);
	free(search.catch_alls);
	return result;
}
