#include "gateway/worker/io/tls_socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/memory.h"

#define LARGE_RECORD 8192

struct tls_socket {
	LIST_ENTRY(tls_socket) link; /* while it `waits` */
	int fd;
	bool waits, expects_more, ended;
	struct buffer early;
};

static LIST_HEAD(, tls_socket) waiting;

static void set_waiting(struct tls_socket *socket, bool waits)
{
	if (waits && !socket->waits)
		LIST_INSERT_HEAD(&waiting, socket, link);
	else if (!waits && socket->waits)
		LIST_REMOVE(socket, link);
	socket->waits = waits;
}

static int on_read(BIO *bio, char *to, int room)
{
	struct tls_socket *socket = BIO_get_data(bio);
	size_t early = MIN(socket->early.size, (size_t)room);
	ssize_t got;

	BIO_clear_retry_flags(bio);
	if (early) {
		memcpy(to, buffer_view(&socket->early).data, early);
		buffer_consume(&socket->early, early);
		return (int)early;
	}
	got = recv(socket->fd, to, (size_t)room, 0);
	socket->ended = got == 0;
	if (got < 0 && errno == EAGAIN)
		BIO_set_retry_read(bio);
	return (int)got;
}

static int on_write(BIO *bio, const char *bytes, int size)
{
	struct tls_socket *socket = BIO_get_data(bio);
	bool more = socket->expects_more || size >= LARGE_RECORD;
	ssize_t sent = send(socket->fd, bytes, (size_t)size, more ? MSG_MORE : 0);

	socket->expects_more = false;
	BIO_clear_retry_flags(bio);
	if (sent > 0)
		set_waiting(socket, more);
	else if (errno == EAGAIN)
		BIO_set_retry_write(bio);
	return (int)sent;
}

static long on_control(BIO *bio, int command, long number, void *pointer)
{
	const struct tls_socket *socket = BIO_get_data(bio);

	return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && socket->ended);
}

static int on_destroy(BIO *bio)
{
	struct tls_socket *socket = BIO_get_data(bio);

	set_waiting(socket, false);
	buffer_free(&socket->early);
	free(socket);
	return 1;
}

void tls_socket_attach(SSL *tls, int fd, struct buffer *early)
{
	static BIO_METHOD *method;
	struct tls_socket *socket = mem_alloc(sizeof(*socket));
	BIO *bio;

	if (!method) {
		method =
			mem_check(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "peer"));
		BIO_meth_set_read(method, on_read);
		BIO_meth_set_write(method, on_write);
		BIO_meth_set_ctrl(method, on_control);
		BIO_meth_set_destroy(method, on_destroy);
	}
	socket->fd = fd;
	buffer_move(&socket->early, early);
	bio = mem_check(BIO_new(method));
	BIO_set_data(bio, socket);
	BIO_set_init(bio, 1);
	SSL_set_bio(tls, bio, bio);
}

static struct tls_socket *socket_of(const SSL *tls)
{
	return BIO_get_data(SSL_get_rbio(tls));
}

bool tls_socket_has_early(const SSL *tls)
{
	return socket_of(tls)->early.size;
}

void tls_socket_expect_more(SSL *tls)
{
	socket_of(tls)->expects_more = true;
}

/* tcp(7): setting it flushes, even where it is set already. */
static void push(struct tls_socket *socket)
{
	static const int on = 1;

	if (socket->waits)
		setsockopt(socket->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	set_waiting(socket, false);
}

void tls_socket_push(SSL *tls)
{
	push(socket_of(tls));
}

void tls_socket_push_all(void)
{
	while (!LIST_EMPTY(&waiting))
		push(LIST_FIRST(&waiting));
}
