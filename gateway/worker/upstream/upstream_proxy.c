#include "gateway/worker/upstream/upstream_proxy.h"

#include "gateway/http/http.h"
#include "gateway/worker/io/peer.h"
#include "gateway/worker/io/source_ports.h"
#include "gateway/worker/upstream/dial.h"

/* A proxy tells nothing while it waits on a dead address, so it gets this long if another is left.
 */
#define NEXT_ADDRESS_SECONDS 5

struct chain {
	struct proxy *proxy;
	chain_done_fn *done;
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

static void hang_up(struct chain *chain)
{
	if (chain->lookup)
		resolver_cancel(take_pointer(&chain->lookup));
	dial_cancel(take_pointer(&chain->dial));
	if (chain->event)
		event_free(take_pointer(&chain->event));
	/* No byte of the sandbox's has passed, and a reset leaves no port in TIME-WAIT. */
	if (chain->fd >= 0) {
		peer_reset_at_close(chain->fd);
		ports_close(take_fd(&chain->fd), PORT_FREE);
	}
	buffer_free(&chain->reply);
}

void chain_cancel(struct chain *chain)
{
	if (chain)
		hang_up(chain);
	free(chain);
}

static void finish(struct chain *chain, const char *problem)
{
	int fd = problem ? -1 : take_fd(&chain->fd);
	struct ip address = chain->to.address;
	chain_done_fn *done = chain->done;
	void *context = chain->context;

	chain_cancel(chain);
	done(context, fd, &address, problem);
}

static void call_proxy(struct chain *chain);

static void try_next_address(struct chain *chain, const char *problem)
{
	if (chain->next == chain->count) {
		finish(chain, problem);
		return;
	}
	hang_up(chain);
	call_proxy(chain);
}

static void judge_reply(struct chain *chain, unsigned int status)
{
	if (status / 100 == 2)
		finish(chain, NULL);
	else if (status == 407)
		finish(chain, "the upstream proxy wants other credentials (407)");
	else if (status / 100 == 5)
		try_next_address(chain, "the upstream proxy could not reach the destination");
	else
		finish(chain, "the upstream proxy refused the destination");
}

/* Peeks, and consumes only the head: what follows it is the server's, and stays in the socket. */
static void on_reply(evutil_socket_t fd, short what, void *context)
{
	struct chain *chain = context;
	struct http_response response;
	enum parse parse = PARSE_INVALID;
	size_t known = chain->reply.size;
	uint8_t bytes[4096];
	ssize_t got;

	if (what & EV_TIMEOUT) {
		try_next_address(chain, "the upstream proxy did not answer");
		return;
	}
	got = recv(fd, bytes, sizeof(bytes), MSG_PEEK);
	if (got < 0 && errno == EAGAIN)
		return;
	if (got > 0) {
		buffer_add(&chain->reply, bytes, (size_t)got);
		parse = http_parse_response(buffer_view(&chain->reply), true, &response);
	}
	if (parse == PARSE_DONE)
		got = (ssize_t)(response.head.bytes.size - known);
	if (parse == PARSE_INVALID || recv(fd, bytes, (size_t)got, 0) != got)
		finish(chain, "the upstream proxy sent no HTTP reply");
	else if (parse == PARSE_DONE)
		judge_reply(chain, response.status);
}

static bool send_request(struct chain *chain)
{
	const char *credentials = chain->proxy->chain->credentials;
	auto_buffer struct buffer request = { 0 };
	struct destination_text target;

	if (chain->next < chain->count)
		chain->to = (struct destination){ .address = chain->addresses[chain->next++],
						  .port = chain->to.port };
	target = destination_format(&chain->to);
	buffer_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target.text, target.text);
	if (credentials)
		buffer_printf(&request, "Proxy-Authorization: Basic %s\r\n", credentials);
	buffer_add_text(&request, "\r\n");
	return send(chain->fd, request.memory, request.size, 0) == (ssize_t)request.size;
}

static void on_dialled(void *context, int fd, const struct ip *address, int error)
{
	static const struct timeval patience = { NEXT_ADDRESS_SECONDS, 0 };
	struct chain *chain = context;

	chain->dial = NULL;
	chain->fd = fd;
	if (fd < 0 || !send_request(chain)) {
		finish(chain, "the upstream proxy cannot be reached");
		return;
	}
	chain->event =
		mem_check(event_new(chain->proxy->base, fd, EV_READ | EV_PERSIST, on_reply, chain));
	event_add(chain->event, chain->next < chain->count ? &patience : NULL);
}

static void on_answer(void *context, const struct answer *answer)
{
	struct chain *chain = context;
	const struct dial_order order = { answer->addresses,
					  answer->address_count,
					  chain->proxy->chain->proxy.port,
					  true,
					  on_dialled,
					  chain };

	chain->lookup = NULL;
	chain->dial = dial_start(chain->proxy, &order);
}

/* The proxy is the operator's own choice, so its addresses are not vetted. */
static void call_proxy(struct chain *chain)
{
	const struct destination *at = &chain->proxy->chain->proxy;
	const struct answer literal = { DNS_NOERROR, &at->address, !at->name.size };
	const struct answer *known =
		at->name.size ? resolver_known(chain->proxy->resolver, &at->name, DNS_ADDRESSES)
			      : &literal;

	if (!known)
		chain->lookup = resolver_lookup(chain->proxy->resolver, &at->name, DNS_ADDRESSES,
						on_answer, chain);
	if (!chain->lookup)
		on_answer(chain, known ? known : &literal);
}

struct chain *chain_start(struct proxy *proxy, const struct destination *to,
			  const struct ip *addresses, size_t count, chain_done_fn *done,
			  void *context)
{
	struct chain *chain = mem_alloc(sizeof(*chain) + count * sizeof(*addresses));

	*chain = (struct chain){ proxy, done, context, *to, .fd = -1, .count = count };
	dial_sort(proxy, chain->addresses, addresses, count);
	call_proxy(chain);
	return chain;
}
