/* From a connection's ends to its socket: see sock_diag(7). */
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>

#include "gateway/ident/ident.h"
#include "netns/netlink.h"

struct search {
	const struct ident_question *question;
	uint32_t inode;
	unsigned int matches;
};

/* A UDP socket may be bound to no address, and connected to none. */
static bool fits(int family, const uint32_t bytes[4], const struct ip *wanted)
{
	static const uint32_t any[4];
	struct ip ip = ip_from_bytes(family, bytes);
	union ip_socket address;

	ip_to_socket(&ip, 0, &address);
	ip = ip_from_socket(&address, NULL);
	return ip_equal(&ip, wanted) || memcmp(ip.bytes, any, sizeof(any)) == 0;
}

static void on_socket(void *context, const struct nlmsghdr *reply)
{
	const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(reply);
	struct search *search = context;
	const struct ident_question *question = search->question;
	uint16_t server_port = ntohs(socket->id.idiag_dport);

	/* For a TCP connection that is gone, the kernel offers a listener on the same port. */
	if (ntohs(socket->id.idiag_sport) != question->client_port ||
	    (server_port != question->server_port &&
	     (server_port || question->protocol == IPPROTO_TCP)) ||
	    !fits(socket->idiag_family, socket->id.idiag_src, &question->client) ||
	    !fits(socket->idiag_family, socket->id.idiag_dst, &question->server))
		return;
	search->inode = socket->idiag_inode;
	search->matches++;
}

/* Several UDP sockets can share a port, so all on that port are listed. */
static bool ask(int diag, uint8_t family, struct search *search)
{
	const struct ident_question *question = search->question;
	union netlink_request request;
	struct inet_diag_req_v2 *body =
		netlink_begin(&request, SOCK_DIAG_BY_FAMILY,
			      question->protocol == IPPROTO_UDP ? NLM_F_DUMP : 0, sizeof(*body));

	*body = (struct inet_diag_req_v2){
		.sdiag_family = family,
		.sdiag_protocol = question->protocol,
		.idiag_states = UINT32_MAX,
		.id = { .idiag_sport = htons(question->client_port),
			.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
	if (question->protocol == IPPROTO_TCP) {
		body->id.idiag_dport = htons(question->server_port);
		memcpy(body->id.idiag_src, question->client.bytes, sizeof(body->id.idiag_src));
		memcpy(body->id.idiag_dst, question->server.bytes, sizeof(body->id.idiag_dst));
	}
	return netlink_ask(diag, &request, on_socket, search) == 0;
}

uint32_t ident_find_socket(int diag, const struct ident_question *question)
{
	uint8_t family = question->client.family == AF_INET ? AF_INET : AF_INET6;
	struct search search = { question };

	if ((question->protocol != IPPROTO_TCP && question->protocol != IPPROTO_UDP) ||
	    !question->client_port || !ask(diag, family, &search))
		return 0;
	/* An IPv6 socket can send IPv4. A kernel without IPv6 fails here, and has no such socket.
	 */
	if (question->protocol == IPPROTO_UDP && family == AF_INET)
		ask(diag, AF_INET6, &search);
	return search.matches == 1 ? search.inode : 0;
}
