#include "gateway/worker/io/linger.h"

#include <netinet/in.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include <linux/tcp.h>

#include "base/memory.h"
#include "base/units.h"
#include "gateway/worker/io/socket_memory.h"
#include "gateway/worker/io/source_ports.h"

/* How long a peer may take nothing, and how long a server may take over its own end. */
#define UNREAD_MS 600000
#define UNANSWERED_MS 60000
/* So much may be left to the kernel, if all of it has been sent and only wants its ACK. */
#define IN_FLIGHT_MAX 16384
/* TCP_CLOSE. libc's header has the states, but a struct tcp_info that is too short. */
#define STATE_CLOSED 7

struct lingering {
	LIST_ENTRY(lingering) link;
	struct socket_share share;
	int fd;
	bool dialled, waits, awaits_end;
	size_t to_send;
	uint64_t progress_ms;
};

static LIST_HEAD(, lingering) sockets;
static size_t dialled_count;
static struct event timer;
static const struct timeval interval = { 0, 250000 };

static struct tcp_info info_of(int fd)
{
	struct tcp_info info = { .tcpi_state = STATE_CLOSED };
	socklen_t size = sizeof(info);

	getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
	return info;
}

size_t linger_unsent(int fd)
{
	return fd < 0 ? 0 : info_of(fd).tcpi_notsent_bytes;
}

/* A server that speaks on instead of ending gets a reset from close(), as it would without us. */
static bool is_done(struct lingering *socket)
{
	struct tcp_info info;
	char byte;

	socket->to_send = socket_memory_charge(&socket->share, socket->fd);
	if (!socket->to_send && !socket->awaits_end)
		return true;
	info = info_of(socket->fd);
	if (info.tcpi_state == STATE_CLOSED)
		return true;
	if (info.tcpi_notsent_bytes || socket->to_send > IN_FLIGHT_MAX)
		return false;
	return !socket->awaits_end ||
	       (!socket->to_send && recv(socket->fd, &byte, 1, MSG_PEEK) > 0);
}

static void finish(struct lingering *socket)
{
	socket_memory_release(&socket->share);
	if (socket->dialled)
		ports_close(socket->fd, socket->waits ? PORT_WAITS : PORT_FREE);
	else
		close(socket->fd);
}

/* Returns true if the socket need be kept no longer. */
static bool look_at(struct lingering *socket, uint64_t now_ms)
{
	size_t before = socket->to_send;

	if (is_done(socket))
		return true;
	if (socket->to_send != before)
		socket->progress_ms = now_ms;
	if (now_ms - socket->progress_ms < (socket->to_send ? UNREAD_MS : UNANSWERED_MS))
		return false;
	peer_reset_at_close(socket->fd);
	return true;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	uint64_t now_ms = units_now_ms();

	for (struct lingering *socket = LIST_FIRST(&sockets), *next; socket; socket = next) {
		next = LIST_NEXT(socket, link);
		if (!look_at(socket, now_ms))
			continue;
		finish(socket);
		dialled_count -= socket->dialled;
		LIST_REMOVE(socket, link);
		free(socket);
	}
	if (!LIST_EMPTY(&sockets))
		evtimer_add(&timer, &interval);
}

void linger_close(struct peer *peer)
{
	struct lingering socket = { .fd = peer->fd,
				    .dialled = peer->dialled,
				    .waits = peer->waits,
				    .awaits_end = peer->waits && peer->shut && !peer->ended };
	struct lingering *kept;

	if (is_done(&socket)) {
		finish(&socket);
		return;
	}
	socket_memory_narrow(socket.fd);
	if (!peer->shut)
		shutdown(socket.fd, SHUT_WR);
	if (LIST_EMPTY(&sockets)) {
		evtimer_assign(&timer, event_get_base(&peer->event), on_timer, NULL);
		evtimer_add(&timer, &interval);
	}
	kept = mem_alloc(sizeof(*kept));
	*kept = socket;
	kept->progress_ms = units_now_ms();
	dialled_count += kept->dialled;
	LIST_INSERT_HEAD(&sockets, kept, link);
}

size_t linger_dialled(void)
{
	return dialled_count;
}
