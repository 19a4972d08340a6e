#include "netns/family.h"

#include <linux/if_ether.h>
#include <linux/ip.h>
#include <netinet/ip6.h>

#include "base/cleanup.h"

const struct family family_table[2] = {
	{
		.id = AF_INET,
		.size = sizeof(struct in_addr),
		.source_at = offsetof(struct iphdr, saddr),
		.destination_at = offsetof(struct iphdr, daddr),
		.protocol_at = offsetof(struct iphdr, protocol),
		.icmp = IPPROTO_ICMP,
		.ether_type = ETH_P_IP,
		.gateway = FENCE_GATEWAY_V4,
		.sandbox = FENCE_SANDBOX_V4,
		.loopback = "127.0.0.1",
		.any = "0.0.0.0",
		.multicast = "224.0.0.0/4",
	},
	{
		.id = AF_INET6,
		.size = sizeof(struct in6_addr),
		.source_at = offsetof(struct ip6_hdr, ip6_src),
		.destination_at = offsetof(struct ip6_hdr, ip6_dst),
		.protocol_at = offsetof(struct ip6_hdr, ip6_nxt),
		.icmp = IPPROTO_ICMPV6,
		.ether_type = ETH_P_IPV6,
		.gateway = FENCE_GATEWAY_V6,
		.sandbox = FENCE_SANDBOX_V6,
		.loopback = "::1",
		.any = "::",
		.multicast = "ff00::/8",
	},
};

const struct family *family_next(const struct family *family)
{
	static const struct family *last;

	if (!last) {
		auto_close int probe = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

		last = probe < 0 && errno == EAFNOSUPPORT ? FAMILY_V4 : FAMILY_V6;
	}
	return family == last ? NULL : family + 1;
}

const struct family *family_of(const struct ip *ip)
{
	return ip->family == AF_INET ? FAMILY_V4 : FAMILY_V6;
}

struct ip family_sandbox(const struct family *family, const struct fence_addresses *given)
{
	if (given && given->of[family - family_table].family)
		return given->of[family - family_table];
	return family_address(family->sandbox);
}

struct ip_range family_range(const char *text)
{
	struct ip_range range;

	if (!ip_parse_range(cursor_of_text(text), &range))
		abort();
	return range;
}

struct ip family_address(const char *text)
{
	return family_range(text).first;
}
