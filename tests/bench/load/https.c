/*
 * GET requests on connections that stay open, each with one in flight, and their server. A body
 * opens with its request's path. Messages are small, so a socket that is ready may be read
 * blocking.
 */
#include <openssl/ssl.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/cleanup.h"
#include "tests/bench/load/load.h"

#define PATH_SIZE 11

static SSL *sessions[CONNECTIONS_MAX];
static char paths[CONNECTIONS_MAX][PATH_SIZE + 1];

static char authorization[128];

static SSL *open_session(SSL_CTX *context, int poller, int fd)
{
	if (fd >= CONNECTIONS_MAX)
		errx(1, "more than %d connections", CONNECTIONS_MAX);
	sessions[fd] = SSL_new(context);
	SSL_set_fd(sessions[fd], fd);
	SSL_set_read_ahead(sessions[fd], 1);
	wire_watch(poller, fd, EPOLLIN, (uint32_t)fd);
	return sessions[fd];
}

/* Reads a head and a body of this size. Returns the body, or NULL. */
static const char *read_message(int fd, char *message, size_t room, size_t body_size)
{
	for (size_t size = 0, got; SSL_read_ex(sessions[fd], message + size, room - size, &got);) {
		const char *end = memmem(message, size += got, "\r\n\r\n", 4);

		if (end && end + 4 + body_size <= message + size)
			return end + 4 + body_size == message + size ? end + 4 : NULL;
		if (end && memcmp(message, "HTTP/1.1 200", 12) != 0)
			break;
	}
	return NULL;
}

static void send_request(int fd, unsigned int serial)
{
	char request[384];
	int size;

	snprintf(paths[fd], sizeof(paths[fd]), "/%010u", serial);
	size = snprintf(request, sizeof(request),
			"GET %s HTTP/1.1\r\nHost: " NAME
			"\r\nUser-Agent: load\r\nAccept: */*\r\n%s\r\n",
			paths[fd], authorization);
	if (SSL_write(sessions[fd], request, size) != size)
		errx(1, "cannot send a request");
}

static void check_response(int fd)
{
	char response[2 * BODY_SIZE] = "";
	const char *body = read_message(fd, response, sizeof(response) - 1, BODY_SIZE);

	if (!body || memcmp(response, "HTTP/1.1 200", 12) != 0 ||
	    memcmp(body, paths[fd], PATH_SIZE) != 0)
		errx(1, "a wrong response: %.*s", (int)strcspn(response, "\r"), response);
}

/* The handshake and a first request come before the clock starts. */
static int open_client(const struct job *job, SSL_CTX *context, int poller)
{
	int fd = wire_connect(job, SOCK_STREAM);
	SSL *session = open_session(context, poller, fd);

	SSL_set_tlsext_host_name(session, NAME);
	if (SSL_connect(session) != 1)
		errx(1, "the TLS handshake failed");
	send_request(fd, 0);
	check_response(fd);
	return fd;
}

void https_request(const struct job *job)
{
	static int fds[CONNECTIONS_MAX];
	int poller = (int)wire_must(epoll_create1(0), "epoll_create1");
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	unsigned int waiting = 0;
	struct meter meter;

	if (job->token)
		snprintf(authorization, sizeof(authorization), "Authorization: Bearer %s\r\n",
			 job->token);
	for (unsigned int i = 0; i < job->parallel; i++)
		fds[i] = open_client(job, context, poller);
	meter = meter_start(job);
	while (waiting < job->parallel && meter_next(&meter))
		send_request(fds[waiting++], meter.started);
	while (waiting) {
		struct epoll_event events[64];
		int count = epoll_wait(poller, events, ARRAY_SIZE(events), PATIENCE_S * 1000);

		if (count <= 0)
			errx(1, "%u requests stalled", waiting);
		for (int i = 0; i < count; i++) {
			check_response((int)events[i].data.u32);
			if (meter_next(&meter))
				send_request((int)events[i].data.u32, meter.started);
			else
				waiting--;
		}
	}
	meter_report(&meter);
}

static bool respond(int fd)
{
	char request[2048], response[2 * BODY_SIZE] = "";
	int size;

	if (!read_message(fd, request, sizeof(request), 0))
		return false;
	size = snprintf(
		response, sizeof(response),
		"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%-*.*s",
		BODY_SIZE, BODY_SIZE, PATH_SIZE, request + strlen("GET "));
	return SSL_write(sessions[fd], response, size) == size;
}

static void serve(SSL_CTX *context, int poller, int listener, int fd)
{
	bool alive;

	if (fd == listener) {
		fd = (int)wire_must(accept(listener, NULL, NULL), "accept");
		alive = SSL_accept(open_session(context, poller, fd)) == 1;
		if (alive && SSL_has_pending(sessions[fd]))
			alive = respond(fd);
	} else {
		alive = respond(fd);
	}
	if (!alive) {
		SSL_free(sessions[fd]);
		close(fd);
	}
}

/* The operand is a PEM file with the certificate and its key. */
void https_serve(const struct job *job)
{
	int poller = (int)wire_must(epoll_create1(0), "epoll_create1");
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());
	int listener = wire_listen(job, 0);
	const char *pem = job->operands[0];

	if (!pem || SSL_CTX_use_certificate_chain_file(context, pem) != 1 ||
	    SSL_CTX_use_PrivateKey_file(context, pem, SSL_FILETYPE_PEM) != 1)
		errx(2, "cannot load the certificate and key");
	wire_watch(poller, listener, EPOLLIN, (uint32_t)listener);
	for (;;) {
		struct epoll_event events[64];
		int count = epoll_wait(poller, events, ARRAY_SIZE(events), -1);

		for (int i = 0; i < count; i++)
			serve(context, poller, listener, (int)events[i].data.u32);
	}
}
