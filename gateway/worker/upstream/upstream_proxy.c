#include "gateway/worker/upstream/upstream_proxy.h"

#include "dns/resolver/resolver.h"
#include "gateway/http/http.h"
#include "gateway/worker/io/peer.h"
#include "gateway/worker/io/source_ports.h"
#include "gateway/worker/upstream/dial.h"

/* A proxy tells nothing while it waits on a dead address, so it gets this long if another is left.
 */
#define NEXT_ADDRESS_SECONDS 5

struct upstream_proxy {
	struct proxy *proxy;
	upstream_proxy_done_fn *done;
	void *context;
	struct destination to;

	/* One of these is under way. */
	struct lookup *lookup;
	struct dial *dial;
	struct event *event;
	int fd;
	struct buffer reply;

	size_t next, count;
	struct ip addresses[];
};

static void hang_up(struct upstream_proxy *upstream_proxy)
{
	if (upstream_proxy->lookup)
		resolver_cancel(take_pointer(&upstream_proxy->lookup));
	dial_cancel(take_pointer(&upstream_proxy->dial));
	if (upstream_proxy->event)
		event_free(take_pointer(&upstream_proxy->event));
	/* No byte of the sandbox's has passed, and a reset leaves no port in TIME-WAIT. */
	if (upstream_proxy->fd >= 0) {
		peer_reset_at_close(upstream_proxy->fd);
		ports_close(take_fd(&upstream_proxy->fd), PORT_FREE);
	}
	buffer_free(&upstream_proxy->reply);
}

void upstream_proxy_cancel(struct upstream_proxy *upstream_proxy)
{
	if (upstream_proxy)
		hang_up(upstream_proxy);
	free(upstream_proxy);
}

static void finish(struct upstream_proxy *upstream_proxy, const char *problem)
{
	int fd = problem ? -1 : take_fd(&upstream_proxy->fd);
	struct ip address = upstream_proxy->to.address;
	upstream_proxy_done_fn *done = upstream_proxy->done;
	void *context = upstream_proxy->context;

	upstream_proxy_cancel(upstream_proxy);
	done(context, fd, &address, problem);
}

static void call_proxy(struct upstream_proxy *upstream_proxy);

static void try_next_address(struct upstream_proxy *upstream_proxy, const char *problem)
{
	if (upstream_proxy->next == upstream_proxy->count) {
		finish(upstream_proxy, problem);
		return;
	}
	hang_up(upstream_proxy);
	call_proxy(upstream_proxy);
}

static void judge_reply(struct upstream_proxy *upstream_proxy, unsigned int status)
{
	if (status / 100 == 2)
		finish(upstream_proxy, NULL);
	else if (status == 407)
		finish(upstream_proxy, "the upstream proxy wants other credentials (407)");
	else if (status / 100 == 5)
		try_next_address(upstream_proxy,
				 "the upstream proxy could not reach the destination");
	else
		finish(upstream_proxy, "the upstream proxy refused the destination");
}

/* Peeks, and consumes only the head: what follows it is the server's, and stays in the socket. */
static void on_reply(evutil_socket_t fd, short what, void *context)
{
	struct upstream_proxy *upstream_proxy = context;
	struct http_response response;
	enum parse parse = PARSE_INVALID;
	size_t known = upstream_proxy->reply.size;
	uint8_t bytes[4096];
	ssize_t got;

	if (what & EV_TIMEOUT) {
		try_next_address(upstream_proxy, "the upstream proxy did not answer");
		return;
	}
	got = recv(fd, bytes, sizeof(bytes), MSG_PEEK);
	if (got < 0 && errno == EAGAIN)
		return;
	if (got > 0) {
		buffer_add(&upstream_proxy->reply, bytes, (size_t)got);
		parse = http_parse_response(buffer_view(&upstream_proxy->reply), true, &response);
	}
	if (parse == PARSE_DONE)
		got = (ssize_t)(response.head.bytes.size - known);
	if (parse == PARSE_INVALID || recv(fd, bytes, (size_t)got, 0) != got)
		finish(upstream_proxy, "the upstream proxy sent no HTTP reply");
	else if (parse == PARSE_DONE)
		judge_reply(upstream_proxy, response.status);
}

static bool send_request(struct upstream_proxy *upstream_proxy)
{
	const char *credentials = upstream_proxy->proxy->upstream_proxy->credentials;
	auto_buffer struct buffer request = { 0 };
	struct destination_text target;

	if (upstream_proxy->next < upstream_proxy->count)
		upstream_proxy->to = (struct destination){
			.address = upstream_proxy->addresses[upstream_proxy->next++],
			.port = upstream_proxy->to.port
		};
	target = destination_format(&upstream_proxy->to);
	buffer_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target.text, target.text);
	if (credentials)
		buffer_printf(&request, "Proxy-Authorization: Basic %s\r\n", credentials);
	buffer_add_text(&request, "\r\n");
	return send(upstream_proxy->fd, request.memory, request.size, 0) == (ssize_t)request.size;
}

static void on_dialled(void *context, int fd, const struct ip *address, int error)
{
	static const struct timeval patience = { NEXT_ADDRESS_SECONDS, 0 };
	struct upstream_proxy *upstream_proxy = context;

	upstream_proxy->dial = NULL;
	upstream_proxy->fd = fd;
	if (fd < 0 || !send_request(upstream_proxy)) {
		finish(upstream_proxy, "the upstream proxy cannot be reached");
		return;
	}
	upstream_proxy->event = mem_check(event_new(
		upstream_proxy->proxy->base, fd, EV_READ | EV_PERSIST, on_reply, upstream_proxy));
	event_add(upstream_proxy->event,
		  upstream_proxy->next < upstream_proxy->count ? &patience : NULL);
}

static void on_answer(void *context, const struct answer *answer)
{
	struct upstream_proxy *upstream_proxy = context;
	const struct dial_order order = { answer->addresses,
					  answer->address_count,
					  upstream_proxy->proxy->upstream_proxy->proxy.port,
					  true,
					  on_dialled,
					  upstream_proxy };

	upstream_proxy->lookup = NULL;
	upstream_proxy->dial = dial_start(upstream_proxy->proxy, &order);
}

/* The proxy is the operator's own choice, so its addresses are not vetted. */
static void call_proxy(struct upstream_proxy *upstream_proxy)
{
	const struct destination *at = &upstream_proxy->proxy->upstream_proxy->proxy;
	const struct answer literal = { DNS_NOERROR, &at->address, !at->name.size };
	const struct answer *known = at->name.size ? resolver_known(upstream_proxy->proxy->resolver,
								    &at->name, DNS_ADDRESSES)
						   : &literal;

	if (!known)
		upstream_proxy->lookup = resolver_lookup(upstream_proxy->proxy->resolver, &at->name,
							 DNS_ADDRESSES, on_answer, upstream_proxy);
	if (!upstream_proxy->lookup)
		on_answer(upstream_proxy, known ? known : &literal);
}

struct upstream_proxy *upstream_proxy_start(struct proxy *proxy, const struct destination *to,
					    const struct ip *addresses, size_t count,
					    upstream_proxy_done_fn *done, void *context)
{
	struct upstream_proxy *upstream_proxy =
		mem_alloc(sizeof(*upstream_proxy) + count * sizeof(*addresses));

	*upstream_proxy =
		(struct upstream_proxy){ proxy, done, context, *to, .fd = -1, .count = count };
	dial_sort(proxy, upstream_proxy->addresses, addresses, count);
	call_proxy(upstream_proxy);
	return upstream_proxy;
}
