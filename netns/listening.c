#include "netns/listening.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include "base/cleanup.h"
#include "netns/family.h"
#include "netns/netlink.h"

struct walk {
	const struct fence_addresses *addresses;
	listening_fn *visit;
	void *context;
};

/* For a connection that does not exist, the kernel offers the listener that would take it. */
bool listening_at(int diag, const struct ip *address, uint16_t port)
{
	union netlink_request request;
	struct inet_diag_req_v2 *body =
		netlink_begin(&request, SOCK_DIAG_BY_FAMILY, 0, sizeof(*body));

	*body = (struct inet_diag_req_v2){
		.sdiag_family = address->family,
		.sdiag_protocol = IPPROTO_TCP,
		.id = { .idiag_sport = htons(port),
			.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
	memcpy(body->id.idiag_src, address->bytes, sizeof(body->id.idiag_src));
	return netlink_ask(diag, &request, NULL, NULL) == 0;
}

static void on_socket(void *context, const struct nlmsghdr *reply)
{
	const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(reply);
	const struct nlattr *v6_only = netlink_find(reply, sizeof(*socket), INET_DIAG_SKV6ONLY);
	struct ip bound = ip_from_bytes(socket->idiag_family, socket->id.idiag_src);
	const struct walk *walk = context;
	union ip_socket mapped;
	bool is_any, is_dual;

	ip_to_socket(&bound, 0, &mapped);
	bound = ip_from_socket(&mapped, NULL);
	is_any = ip_equal(&bound, &(struct ip){ bound.family });
	is_dual = bound.family == AF_INET6 && !(v6_only && mnl_attr_get_u8(v6_only));
	for (size_t i = 0; i < ARRAY_SIZE(walk->addresses->of); i++) {
		const struct ip *address = &walk->addresses->of[i];

		if (address->family && (is_any ? is_dual || address->family == bound.family
					       : ip_equal(&bound, address)))
			walk->visit(walk->context, address, ntohs(socket->id.idiag_sport));
	}
}

int listening_list(int diag, const struct fence_addresses *addresses, listening_fn *visit,
		   void *context)
{
	struct walk walk = { addresses, visit, context };

	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		union netlink_request request;
		struct inet_diag_req_v2 *body =
			netlink_begin(&request, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, sizeof(*body));

		*body = (struct inet_diag_req_v2){ .sdiag_family = family->id,
						   .sdiag_protocol = IPPROTO_TCP,
						   .idiag_states = 1U << TCP_LISTEN };
		if (netlink_ask(diag, &request, on_socket, &walk) < 0)
			return -1;
	}
	return 0;
}
