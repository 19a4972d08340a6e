#include "netns/sockets.h"

#include <limits.h>
#include <netinet/tcp.h>

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include "base/cleanup.h"
#include "netns/family.h"
#include "netns/netlink.h"

#define RECEIVE_BUFFER (1 << 20)
#define DNS_TCP_BUFFER 8192
#define DNS_TCP_UNREAD_MS 10000
/* Of each refused packet: enough for the port behind any ordinary run of extension headers. */
#define LOGGED_BYTES 256

void sockets_widen(int fd, int option, int size)
{
	int forced = option == SO_RCVBUF ? SO_RCVBUFFORCE : SO_SNDBUFFORCE;

	if (setsockopt(fd, SOL_SOCKET, forced, &size, sizeof(size)) < 0)
		setsockopt(fd, SOL_SOCKET, option, &size, sizeof(size));
}

static int turn_on(int fd, int level, int option)
{
	int on = 1;

	return setsockopt(fd, level, option, &on, sizeof(on));
}

/* A transparent socket may answer from any address, and be bound before its own exists. */
static int open_bound(const struct family *family, int type, const char *text, uint16_t port)
{
	auto_close int fd = socket(family->id, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct ip ip = family_address(text);
	union ip_socket address;
	socklen_t size = ip_to_socket(&ip, port, &address);

	if (fd < 0 || (family == FAMILY_V4 && turn_on(fd, SOL_IP, IP_TRANSPARENT) < 0))
		return -1;
	if (family == FAMILY_V6 &&
	    (turn_on(fd, SOL_IPV6, IPV6_TRANSPARENT) < 0 || turn_on(fd, SOL_IPV6, IPV6_V6ONLY) < 0))
		return -1;
	return bind(fd, &address.any, size) < 0 ? -1 : take_fd(&fd);
}

static int open_listener(int *fd, const struct family *family, const char *address, uint16_t port)
{
	*fd = open_bound(family, SOCK_STREAM, address, port);
	if (*fd < 0 || turn_on(*fd, SOL_TCP, TCP_NODELAY) < 0)
		return -1;
	/* The namespace's somaxconn is the limit. */
	return listen(*fd, INT_MAX);
}

/* Its connections inherit these, so that one that reads no reply holds little, and not for long. */
static int open_dns_tcp(int *fd, const struct family *family)
{
	static const int size = DNS_TCP_BUFFER / 2, patience = DNS_TCP_UNREAD_MS;

	if (open_listener(fd, family, family->any, SOCKETS_DNS_PORT) < 0 ||
	    setsockopt(*fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)) < 0 ||
	    setsockopt(*fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size)) < 0)
		return -1;
	return setsockopt(*fd, SOL_TCP, TCP_USER_TIMEOUT, &patience, sizeof(patience));
}

static int open_dns_udp(int *fd, const struct family *family)
{
	*fd = open_bound(family, SOCK_DGRAM, family->any, SOCKETS_DNS_PORT);
	if (*fd < 0)
		return -1;
	sockets_widen(*fd, SO_RCVBUF, RECEIVE_BUFFER);
	if (family == FAMILY_V4)
		return turn_on(*fd, SOL_IP, IP_PKTINFO);
	return turn_on(*fd, SOL_IPV6, IPV6_RECVPKTINFO);
}

static int open_family(int sockets[FENCE_SOCKET_COUNT], const struct family *family)
{
	/* In enum fence_socket, each V6 follows its V4. */
	int *own = sockets + (family == FAMILY_V6);

	if (open_dns_udp(&own[FENCE_DNS_UDP_V4], family) < 0 ||
	    open_dns_tcp(&own[FENCE_DNS_TCP_V4], family) < 0 ||
	    open_listener(&own[FENCE_PROXY_V4], family, family->gateway, FENCE_PROXY_PORT) < 0)
		return -1;
	return open_listener(&own[FENCE_STEERED_V4], family, family->loopback,
			     SOCKETS_STEERED_PORT);
}

static int open_log(int *fd, uint16_t group)
{
	struct nfulnl_msg_config_cmd command = { NFULNL_CFG_CMD_BIND };
	struct nfulnl_msg_config_mode mode = { htonl(LOGGED_BYTES), NFULNL_COPY_PACKET };
	union netlink_request request;
	struct nfgenmsg *header = netlink_begin(&request, NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG,
						0, sizeof(*header));

	header->res_id = htons(group);
	mnl_attr_put(&request.header, NFULA_CFG_CMD, sizeof(command), &command);
	mnl_attr_put(&request.header, NFULA_CFG_MODE, sizeof(mode), &mode);
	/* Each packet at once, in a datagram of its own. */
	mnl_attr_put_u32(&request.header, NFULA_CFG_QTHRESH, htonl(1));

	*fd = netlink_open(NETLINK_NETFILTER, 0);
	/* Else an overrun would shut the socket to all packets until it is empty. */
	if (*fd < 0 || turn_on(*fd, SOL_NETLINK, NETLINK_NO_ENOBUFS) < 0)
		return -1;
	sockets_widen(*fd, SO_RCVBUF, RECEIVE_BUFFER);
	return netlink_ask(*fd, &request, NULL, NULL);
}

int sockets_open(int sockets[FENCE_SOCKET_COUNT], struct error *err)
{
	for (const struct family *family = FAMILY_V4; family; family = family_next(family))
		if (open_family(sockets, family) < 0)
			return error_errno(err, "cannot listen on %s", family->gateway);
	if (open_log(&sockets[FENCE_LOG_METADATA], SOCKETS_GROUP_METADATA) == 0 &&
	    open_log(&sockets[FENCE_LOG_OTHER], SOCKETS_GROUP_OTHER) == 0)
		return 0;
	if (errno == EINVAL || errno == EPROTONOSUPPORT)
		return error_set(err, "the kernel cannot log packets; run `modprobe nfnetlink_log` "
				      "as root");
	return error_errno(err, "cannot open the log of refused packets");
}

bool sockets_open_hold(struct fence_hold *hold)
{
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		int *raw = &hold->raw[family == FAMILY_V6];

		*raw = socket(family->id, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_RAW);
		if (*raw < 0)
			return false;
	}
	return open_log(&hold->log, SOCKETS_GROUP_HELD) == 0;
}
