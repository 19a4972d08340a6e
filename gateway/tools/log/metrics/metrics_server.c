#include "gateway/tools/log/metrics/metrics_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <signal.h>

#include "base/memory.h"
#include "gateway/http/request.h"

#define HEAD_MAX 8192

struct metrics_server {
	struct evconnlistener *listener;
	metrics_page_fn *page;
	void *context;
	struct client {
		struct metrics_server *server;
		struct bufferevent *stream; /* NULL while the place is free */
		uint64_t arrival; /* then 0 */
	} clients[METRICS_CLIENTS_MAX];
	uint64_t arrivals;
};

static void drop(struct client *client)
{
	if (client->stream)
		bufferevent_free(client->stream);
	*client = (struct client){ 0 };
}

static void on_written(struct bufferevent *stream, void *client)
{
	drop(client);
}

static void on_ended(struct bufferevent *stream, short what, void *client)
{
	drop(client);
}

static void answer(struct client *client, struct cursor head)
{
	struct evbuffer *out = bufferevent_get_output(client->stream);
	auto_buffer struct buffer body = { 0 };
	struct http_request request = { 0 };
	const char *status = "200 OK";

	if (!http_parse_request_line(head, &request))
		status = "400 Bad Request";
	else if (!cursor_is(request.method, "GET") && !cursor_is(request.method, "HEAD"))
		status = "405 Method Not Allowed";
	else if (!cursor_is(request.path, "/metrics") && !cursor_is(request.path, "/"))
		status = "404 Not Found";
	else
		client->server->page(client->server->context, &body);
	evbuffer_add_printf(out,
			    "HTTP/1.1 %s\r\nAllow: GET, HEAD\r\nConnection: close\r\n"
			    "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
			    "Content-Length: %zu\r\n\r\n%s",
			    status, body.size,
			    cursor_is(request.method, "HEAD") ? "" : buffer_text(&body));
	bufferevent_disable(client->stream, EV_READ);
}

static void on_read(struct bufferevent *stream, void *client)
{
	struct evbuffer *in = bufferevent_get_input(stream);
	struct cursor head = cursor_of(evbuffer_pullup(in, -1), evbuffer_get_length(in));

	if (cursor_find(head, "\n\r\n") || cursor_find(head, "\n\n"))
		answer(client, head);
	else if (head.size >= HEAD_MAX)
		drop(client);
}

static void on_accepted(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *from,
			int size, void *context)
{
	static const struct timeval patience = { METRICS_CLIENT_SECONDS, 0 };
	struct metrics_server *server = context;
	struct client *client = server->clients;

	for (size_t i = 1; i < METRICS_CLIENTS_MAX; i++)
		if (server->clients[i].arrival < client->arrival)
			client = &server->clients[i];
	drop(client);
	*client =
		(struct client){ server,
				 mem_check(bufferevent_socket_new(evconnlistener_get_base(listener),
								  fd, BEV_OPT_CLOSE_ON_FREE)),
				 ++server->arrivals };
	bufferevent_setcb(client->stream, on_read, on_written, on_ended, client);
	bufferevent_set_timeouts(client->stream, &patience, &patience);
	bufferevent_enable(client->stream, EV_READ);
}

static bool parse_address(const char *text, struct ip *ip, uint16_t *port)
{
	const char *colon = strrchr(text, ':');
	struct cursor host = cursor_of(text, colon ? (size_t)(colon - text) : 0);
	struct cursor digits = cursor_of_text(colon ? colon + 1 : text);
	uint64_t number;

	if (!cursor_decimal(&digits, UINT16_MAX, &number) || digits.size)
		return false;
	*port = (uint16_t)number;
	if (!colon || cursor_is(host, "localhost"))
		host = cursor_of_text("127.0.0.1");
	else if (!host.size)
		host = cursor_of_text("::");
	else if (cursor_ends_with(host, "]") && cursor_accept(&host, "["))
		host.size--;
	else if (cursor_find(host, ":"))
		return false;
	return ip_parse(host, ip);
}

static int listen_at(const struct ip *ip, uint16_t port)
{
	auto_close int fd = socket(ip->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	union ip_socket address;
	socklen_t size = ip_to_socket(ip, port, &address);

	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	return bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ? -1 : take_fd(&fd);
}

struct metrics_server *metrics_server_new(struct event_base *base, const char *address,
					  metrics_page_fn *page, void *context, struct error *err)
{
	struct metrics_server *server;
	struct ip ip;
	uint16_t port;
	int fd;

	if (!parse_address(address, &ip, &port)) {
		error_format(err, "'%s' is not such as 127.0.0.1:9464, [::1]:9464 or :9464",
			     address);
		return NULL;
	}
	fd = listen_at(&ip, port);
	if (fd < 0 && errno == EAFNOSUPPORT && address[0] == ':')
		fd = listen_at(&(struct ip){ AF_INET }, port);
	if (fd < 0) {
		error_format_errno(err, "cannot listen on %s", address);
		return NULL;
	}
	signal(SIGPIPE, SIG_IGN);
	server = mem_alloc(sizeof(*server));
	server->page = page;
	server->context = context;
	server->listener = mem_check(evconnlistener_new(
		base, on_accepted, server, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));
	return server;
}

struct ip_text metrics_server_address(const struct metrics_server *server)
{
	union ip_socket address = { 0 };
	uint16_t port;
	struct ip ip;

	getsockname(evconnlistener_get_fd(server->listener), &address.any,
		    &(socklen_t){ sizeof(address) });
	ip = ip_from_socket(&address, &port);
	return ip_format_port(&ip, port);
}

void metrics_server_free(struct metrics_server *server)
{
	for (size_t i = 0; i < METRICS_CLIENTS_MAX; i++)
		drop(&server->clients[i]);
	evconnlistener_free(server->listener);
	free(server);
}
