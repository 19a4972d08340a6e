#include "netns/netlink.h"

#include "base/cleanup.h"

/* The kernel puts no more than this into one datagram of a dump. */
#define REPLY_SIZE 32768

struct exchange {
	netlink_fn *visit;
	void *context;
	bool answered;
	int error;
};

int netlink_open(int protocol, uint32_t groups)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = groups };
	auto_close int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol);
	int on = 1;

	/* Without NETLINK_CAP_ACK an error quotes the whole request, which may not fit. */
	if (fd < 0 || setsockopt(fd, SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return take_fd(&fd);
}

void *netlink_begin(union netlink_request *request, uint16_t type, uint16_t flags,
		    size_t header_size)
{
	memset(request, 0, sizeof(*request));
	mnl_nlmsg_put_header(request);
	request->header.nlmsg_type = type;
	request->header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	return mnl_nlmsg_put_extra_header(&request->header, header_size);
}

static void take_reply(struct exchange *exchange, const struct nlmsghdr *reply)
{
	int error = reply->nlmsg_flags & NLM_F_DUMP_INTR ? EINTR : 0;

	if (reply->nlmsg_type == NLMSG_ERROR || reply->nlmsg_type == NLMSG_DONE) {
		const int *status = mnl_nlmsg_get_payload(reply);

		exchange->answered = true;
		if (*status < 0)
			error = -*status;
	} else if (exchange->visit) {
		exchange->visit(exchange->context, reply);
	}
	if (!exchange->error)
		exchange->error = error;
}

int netlink_send(int fd, struct cursor messages, netlink_fn *visit, void *context)
{
	struct exchange exchange = { visit, context };
	struct nlmsghdr replies[REPLY_SIZE / sizeof(struct nlmsghdr)];

	if (send(fd, messages.data, messages.size, 0) < 0)
		return -1;
	for (;;) {
		int left = (int)recv(fd, replies, sizeof(replies), 0);

		/* ENOBUFS means more errors than the socket holds; the first is still in it. */
		if (left < 0 && errno != ENOBUFS)
			break;
		for (const struct nlmsghdr *reply = replies; mnl_nlmsg_ok(reply, left);
		     reply = mnl_nlmsg_next(reply, &left))
			take_reply(&exchange, reply);
	}
	if (exchange.answered && !exchange.error)
		return 0;
	errno = exchange.error ? exchange.error : EPROTO;
	return -1;
}

int netlink_ask(int fd, const union netlink_request *request, netlink_fn *visit, void *context)
{
	return netlink_send(fd, cursor_of(request, request->header.nlmsg_len), visit, context);
}

void netlink_drain(int fd)
{
	char byte;

	while (recv(fd, &byte, sizeof(byte), 0) >= 0 || errno == ENOBUFS)
		;
}

static const struct nlattr *find(const struct nlattr *attribute, const char *end, uint16_t type)
{
	for (; mnl_attr_ok(attribute, (int)(end - (const char *)attribute));
	     attribute = mnl_attr_next(attribute))
		if (mnl_attr_get_type(attribute) == type)
			return attribute;
	return NULL;
}

const struct nlattr *netlink_find(const struct nlmsghdr *reply, size_t header_size, uint16_t type)
{
	return find(mnl_nlmsg_get_payload_offset(reply, header_size),
		    mnl_nlmsg_get_payload_tail(reply), type);
}

const struct nlattr *netlink_find_nested(const struct nlattr *nest, uint16_t type)
{
	if (!nest)
		return NULL;
	return find(mnl_attr_get_payload(nest), (const char *)nest + mnl_attr_get_len(nest), type);
}
