/* The sandbox may ask any address, and accepts a reply only from the one that it asked. */
#include <sys/socket.h>

#include "dns/server/private.h"

struct control {
	_Alignas(struct cmsghdr) uint8_t bytes[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

struct datagram {
	struct iovec vector;
	struct control control;
	union ip_socket peer;
	uint8_t bytes[DNS_QUERY_SIZE_MAX + 1]; /* one more, by which a larger query shows */
};

static struct msghdr header_for(struct datagram *datagram)
{
	datagram->vector = (struct iovec){ datagram->bytes, sizeof(datagram->bytes) };
	return (struct msghdr){
		.msg_name = &datagram->peer,
		.msg_namelen = sizeof(datagram->peer),
		.msg_iov = &datagram->vector,
		.msg_iovlen = 1,
		.msg_control = &datagram->control,
		.msg_controllen = sizeof(datagram->control),
	};
}

static struct ip address_asked(struct msghdr *header, int family)
{
	for (struct cmsghdr *item = CMSG_FIRSTHDR(header); item; item = CMSG_NXTHDR(header, item)) {
		const void *data = CMSG_DATA(item);

		if (item->cmsg_level == IPPROTO_IP && item->cmsg_type == IP_PKTINFO)
			return ip_from_bytes(AF_INET, &((const struct in_pktinfo *)data)->ipi_addr);
		if (item->cmsg_level == IPPROTO_IPV6 && item->cmsg_type == IPV6_PKTINFO)
			return ip_from_bytes(AF_INET6,
					     &((const struct in6_pktinfo *)data)->ipi6_addr);
	}
	return (struct ip){ .family = (uint8_t)family };
}

bool dns_udp_serve(struct dns_socket *socket)
{
	struct datagram datagrams[DNS_BATCH_MAX];
	struct mmsghdr headers[DNS_BATCH_MAX];
	int count;

	for (int i = 0; i < DNS_BATCH_MAX; i++)
		headers[i].msg_hdr = header_for(&datagrams[i]);
	count = recvmmsg(socket->fd, headers, DNS_BATCH_MAX, MSG_DONTWAIT, NULL);
	for (int i = 0; i < count; i++) {
		struct dns_origin origin = { .fd = socket->fd, .peer = datagrams[i].peer };

		origin.server = address_asked(&headers[i].msg_hdr, origin.peer.any.sa_family);
		dns_server_handle(socket->server, &origin,
				  cursor_of(datagrams[i].bytes, headers[i].msg_len));
	}
	return count == DNS_BATCH_MAX;
}

static void set_control(struct msghdr *header, int level, int type, struct cursor data)
{
	struct cmsghdr *item = header->msg_control;

	item->cmsg_level = level;
	item->cmsg_type = type;
	item->cmsg_len = CMSG_LEN(data.size);
	memcpy(CMSG_DATA(item), data.data, data.size);
	header->msg_controllen = CMSG_SPACE(data.size);
}

static void set_source(struct msghdr *header, const struct ip *source)
{
	struct in_pktinfo v4 = { 0 };
	struct in6_pktinfo v6 = { 0 };

	if (source->family == AF_INET) {
		memcpy(&v4.ipi_spec_dst, source->bytes, sizeof(v4.ipi_spec_dst));
		set_control(header, IPPROTO_IP, IP_PKTINFO, cursor_of(&v4, sizeof(v4)));
	} else {
		memcpy(&v6.ipi6_addr, source->bytes, sizeof(v6.ipi6_addr));
		set_control(header, IPPROTO_IPV6, IPV6_PKTINFO, cursor_of(&v6, sizeof(v6)));
	}
}

void dns_udp_reply(const struct dns_origin *origin, const struct buffer *reply)
{
	struct iovec vector = { (void *)buffer_view(reply).data, reply->size };
	struct control control = { 0 };
	struct msghdr header = {
		.msg_name = (void *)&origin->peer,
		.msg_namelen = sizeof(origin->peer),
		.msg_iov = &vector,
		.msg_iovlen = 1,
		.msg_control = &control,
	};

	set_source(&header, &origin->server);
	/* A reply that cannot be sent is a lost datagram, and the client asks again. */
	sendmsg(origin->fd, &header, MSG_DONTWAIT);
}
