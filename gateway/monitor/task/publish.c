#include "gateway/monitor/task/publish.h"

#include <netinet/tcp.h>

#include "gateway/monitor/task/monitor.h"
#include "netns/holder.h"
#include "netns/namespace.h"

/* Tries at a free port that both loopback addresses have. */
#define FREE_PORT_TRIES 16

struct listener {
	int fd;
	struct ip address;
	uint16_t host_port, port;
};

struct publisher {
	struct listener listeners[2 * PUBLISH_MAX];
	size_t count;
	struct ports ports;
	json_t *statements; /* those that it implies, as statements_of() has them */
	struct dialler_hold *diallers[INBOUND_SIDE_COUNT];
	int uplinks[INBOUND_SIDE_COUNT]; /* the worker's ends */
	struct holder holder;
	bool watches_holder;
};

static bool take_last_port(struct cursor *text, uint16_t *port)
{
	const uint8_t *colon = memrchr(text->data, ':', text->size);
	size_t before = colon ? (size_t)(colon - text->data) : 0, start = colon ? before + 1 : 0;
	struct cursor digits = cursor_of(text->data + start, text->size - start);
	uint64_t number;

	if (!cursor_is_decimal(digits, UINT16_MAX, &number))
		return false;
	*port = (uint16_t)number;
	text->size = before;
	return true;
}

/* [ADDRESS:]HOST_PORT:PORT, with an IPv6 address in brackets. Without one, `address` stays empty.
 */
static bool parse(const char *given, struct listener *listener)
{
	struct cursor text = cursor_of_text(given);

	if (!take_last_port(&text, &listener->port) || !listener->port ||
	    !take_last_port(&text, &listener->host_port))
		return false;
	if (!text.size)
		return given[0] != ':';
	if (text.data[text.size - 1] == ']' && cursor_accept(&text, "["))
		text.size--;
	return ip_parse(text, &listener->address);
}

/* Sets errno if it fails. For a host port of 0, fills in the one that the kernel chose. */
static int add_listener(struct publisher *publisher, struct listener *listener)
{
	static const int on = 1;
	union ip_socket address;
	socklen_t size = ip_to_socket(&listener->address, listener->host_port, &address);
	int family = listener->address.family;
	auto_close int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    (family == AF_INET6 &&
	     setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on)) < 0) ||
	    bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, &address.any, &size) < 0)
		return -1;
	ip_from_socket(&address, &listener->host_port);
	listener->fd = take_fd(&fd);
	publisher->listeners[publisher->count++] = *listener;
	return 0;
}

/* On both addresses, or a browser's "localhost" could lead to another program. */
static int add_loopback(struct publisher *publisher, struct listener *listener)
{
	const uint16_t wanted = listener->host_port;

	for (int tries = 1;; tries++) {
		listener->host_port = wanted;
		listener->address = ip_from_bytes(AF_INET, (uint8_t[]){ 127, 0, 0, 1 });
		if (add_listener(publisher, listener) < 0)
			return -1;
		listener->address = ip_from_bytes(AF_INET6, &in6addr_loopback);
		if (add_listener(publisher, listener) == 0 || errno == EAFNOSUPPORT ||
		    errno == EADDRNOTAVAIL)
			return 0;
		if (wanted || tries == FREE_PORT_TRIES)
			return -1;
		close(publisher->listeners[--publisher->count].fd);
	}
}

static int explain(const struct listener *listener, struct error *err)
{
	int error = errno;
	struct ip_text place = ip_format_port(&listener->address, listener->host_port);

	if (error == EADDRINUSE)
		return error_set(err, "%s is in use; choose another host port, or 0 for a free one",
				 place.text);
	if (error == EADDRNOTAVAIL)
		return error_set(err, "%s is not an address of this host",
				 ip_format(&listener->address).text);
	return error_set(err, "cannot listen on %s: %s%s", place.text, strerror(error),
			 error == EACCES ? "; only root may take a port below 1024" : "");
}

static int publish(struct publisher *publisher, struct judge *judge, const char *given,
		   size_t number, struct error *err)
{
	auto_free char *origin = mem_printf("--publish:%zu", number), *statement = NULL;
	struct listener listener = { 0 };

	if (!parse(given, &listener))
		return error_set(err, "write it like 8080:3000, 0.0.0.0:8080:3000 or "
				      "[::1]:8080:3000, with the sandbox's port last");
	statement = mem_printf("inbound %u", listener.port);
	if (policy_add_statement(judge->policy, origin, statement, err) < 0)
		return -1;
	json_array_append_new(publisher->statements, json_pack("[ss]", origin, statement));
	if (judge_inbound(judge, listener.port).reason)
		return error_set(err, "a ceiling does not allow it; each must have the line `%s`",
				 statement);
	_Static_assert(PUBLISH_MAX <= PORTS_RANGES_MAX, "each port must find room");
	ports_add(&publisher->ports, listener.port, listener.port);
	if ((listener.address.family ? add_listener : add_loopback)(publisher, &listener) < 0)
		return explain(&listener, err);
	return 0;
}

int publish_open(struct publisher **publisher, struct task_options *options, struct error *err)
{
	const struct strings *given = &options->published;

	if (!given->count)
		return 0;
	if (given->count > PUBLISH_MAX)
		return error_set(err, "--publish may be given at most %d times", PUBLISH_MAX);
	*publisher = mem_alloc(sizeof(**publisher));
	(*publisher)->statements = mem_check(json_array());
	for (size_t side = 0; side < INBOUND_SIDE_COUNT; side++)
		(*publisher)->uplinks[side] = -1;
	for (size_t i = 0; i < given->count; i++)
		if (publish(*publisher, &options->judge, given->items[i], i + 1, err) < 0)
			return error_prefix(err, "--publish %s", given->items[i]);
	return 0;
}

int publish_fork(struct publisher *publisher, struct plan *plan,
		 void (*failed)(void *context, const char *why), void *context, struct error *err)
{
	for (enum inbound_side side = 0; publisher && side < INBOUND_SIDE_COUNT; side++) {
		const struct dialler_inward inward = { side, publisher->ports };

		publisher->diallers[side] = supervise_dialler_start(
			plan, &inward, &publisher->uplinks[side], failed, context, err);
		if (!publisher->diallers[side])
			return -1;
	}
	return 0;
}

/* Returns how many sides have a dialler. */
static int place_diallers(struct task *task, struct error *err)
{
	struct publisher *publisher = task->publisher;
	bool attached = task->link.kind == FENCE_ATTACH;
	auto_close int fence = namespace_open(err);
	pid_t inside;

	if (fence < 0 ||
	    supervise_dialler_place(publisher->diallers[INBOUND_FENCE], fence, err) < 0)
		return -1;
	if (task->link.kind == FENCE_TAP) {
		supervise_dialler_free(take_pointer(&publisher->diallers[INBOUND_SANDBOX]));
		return 1;
	}
	inside = supervise_dialler_place(
		publisher->diallers[INBOUND_SANDBOX],
		attached ? task->link.netns : fence_sandbox_fd(task->fence), err);
	if (inside < 0)
		return -1;
	publisher->watches_holder =
		attached && holder_find(&publisher->holder, task->link.netns, inside);
	return INBOUND_SIDE_COUNT;
}

int publish_start(struct task *task, struct error *err)
{
	struct publisher *publisher = task->publisher;
	int placed = publisher ? place_diallers(task, err) : 0;
	size_t sides = (size_t)placed;

	if (placed <= 0)
		return placed;
	if (supervise_pass(task->worker, MESSAGE_INWARD, cursor_of(&sides, sizeof(sides)),
			   publisher->uplinks, sides, err) < 0)
		return -1;
	for (size_t side = 0; side < sides; side++) {
		cleanup_close(&publisher->uplinks[side]);
		supervise_dialler_watch(publisher->diallers[side], task->base);
	}
	for (size_t i = 0; i < publisher->count; i++) {
		const uint16_t *port = &publisher->listeners[i].port;
		auto_close int fd = take_fd(&publisher->listeners[i].fd);

		if (supervise_pass(task->worker, MESSAGE_PUBLISH, cursor_of(port, sizeof(*port)),
				   &fd, 1, err) < 0)
			return -1;
	}
	return 0;
}

bool publish_is_abandoned(struct publisher *publisher)
{
	return publisher && publisher->watches_holder && !holder_remains(&publisher->holder);
}

json_t *publish_describe(const struct publisher *publisher)
{
	json_t *list = publisher ? mem_check(json_array()) : NULL;

	for (size_t i = 0; publisher && i < publisher->count; i++) {
		const struct listener *each = &publisher->listeners[i];

		json_array_append_new(list, json_pack("{ss si si}", "address",
						      ip_format(&each->address).text, "host_port",
						      each->host_port, "port", each->port));
	}
	return list;
}

void publish_add_statements(const struct publisher *publisher, json_t *statements)
{
	if (publisher)
		json_array_extend(statements, publisher->statements);
}

void publish_list_closed(const struct publisher *publisher, const struct judge *judge,
			 struct strings *warnings)
{
	for (size_t i = 0; publisher && i < publisher->count; i++) {
		uint16_t port = publisher->listeners[i].port;
		auto_free char *warning = mem_printf(
			"the published port %u is closed while a ceiling lacks the line `inbound %u`",
			port, port);

		if (judge_inbound(judge, port).reason && !strings_have(warnings, warning))
			strings_add(warnings, warning);
	}
}

void publish_free(struct publisher *publisher)
{
	if (!publisher)
		return;
	for (size_t side = 0; side < INBOUND_SIDE_COUNT; side++) {
		supervise_dialler_free(publisher->diallers[side]);
		cleanup_close(&publisher->uplinks[side]);
	}
	for (size_t i = 0; i < publisher->count; i++)
		cleanup_close(&publisher->listeners[i].fd);
	json_decref(publisher->statements);
	free(publisher->holder.path);
	free(publisher);
}
