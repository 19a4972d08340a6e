#include "gateway/proxy/socket_memory.h"

#include <netinet/in.h>
#include <sys/param.h>

#include <linux/sock_diag.h>
#include <linux/tcp.h>

#include "gateway/proxy/conn.h"

#define KIB 1024UL
#define MIB (1024 * KIB)

/* Allowances. USUAL is the receive buffer that the kernel starts a socket with. */
#define NARROW (8 * KIB)
#define MODEST (32 * KIB)
#define USUAL (128 * KIB)
#define AMPLE (4 * MIB)

/* Marks on the task's total. The last leaves room under 128 MiB for the pipes and for DNS. */
#define AMPLE_BELOW (8 * MIB)
#define GROWTH_POOL (80 * MIB)
#define USUAL_BELOW (88 * MIB)
#define REFUSE_ABOVE (96 * MIB)
#define END_ABOVE (104 * MIB)

/* Marks on what the young hold. */
#define YOUNG_USUAL_BELOW (24 * MIB)
#define YOUNG_MODEST_BELOW (36 * MIB)

/* More than a socket with the usual buffer takes while nobody reads it. */
#define PROOF_OF_READING (192 * KIB)
/* The sandbox is so near that it needs no window to speak of for less than this. */
#define SMALL_UPLOAD (64 * KIB)
/* On a path this short a long queue gains little, so it is earned slowly. */
#define NEAR_MICROSECONDS 2000
#define NEAR_DIVISOR 64
#define QUIET_MS 1000

/* Of SO_BUF_LOCK. <linux/socket.h> does not mix with libc's headers. */
#define LOCK_SEND 1
#define LOCK_RECEIVE 2

struct queues {
	size_t received, receive_buffer, to_send, send_buffer, reserved;
};

static size_t total, young_total;

/* A young connection that holds no more than narrow queues is not in that pool. */
static void charge(struct socket_share *share, size_t amount, bool young)
{
	total = total - share->charged + amount;
	young_total -= share->young ? share->charged : 0;
	share->young = young && amount >= MODEST;
	share->charged = (uint32_t)amount;
	young_total += share->young ? amount : 0;
}

static struct queues measure(int fd)
{
	uint32_t info[SK_MEMINFO_VARS] = { 0 };
	socklen_t size = sizeof(info);

	if (fd >= 0)
		getsockopt(fd, SOL_SOCKET, SO_MEMINFO, info, &size);
	return (struct queues){ info[SK_MEMINFO_RMEM_ALLOC], info[SK_MEMINFO_RCVBUF],
				info[SK_MEMINFO_WMEM_QUEUED], info[SK_MEMINFO_SNDBUF],
				info[SK_MEMINFO_FWD_ALLOC] };
}

static void set_option(int fd, int level, int option, size_t value)
{
	int number = (int)value;

	setsockopt(fd, level, option, &number, sizeof(number));
}

/* The kernel doubles what it is given, and stops tuning that buffer. */
static void set_buffer(int fd, int option, size_t size)
{
	set_option(fd, SOL_SOCKET, option, size / 2);
}

static bool is_near(int fd)
{
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
	return info.tcpi_min_rtt < NEAR_MICROSECONDS;
}

static size_t proven_least(size_t others)
{
	return others < AMPLE_BELOW ? AMPLE : others < USUAL_BELOW ? USUAL : NARROW;
}

static size_t young_allowance(size_t others, size_t young_others)
{
	if (young_others < YOUNG_USUAL_BELOW)
		return proven_least(others);
	return young_others < YOUNG_MODEST_BELOW && others < USUAL_BELOW ? MODEST : NARROW;
}

/* For a queue of this socket, in a direction that has delivered so many bytes. */
static size_t allowance(const struct socket_share *share, int fd, uint64_t delivered)
{
	size_t others = total - share->charged;
	size_t least = proven_least(others);
	size_t most = (GROWTH_POOL - MIN(others, GROWTH_POOL)) / 2;

	if (delivered < PROOF_OF_READING)
		return young_allowance(others, young_total - (share->young ? share->charged : 0));
	if (least < AMPLE && most > delivered / NEAR_DIVISOR && is_near(fd))
		most = delivered / NEAR_DIVISOR;
	return MAX(least, most);
}

/*
 * Without privilege a buffer cannot be set above net.core.rmem_max, often 208 KiB, so it only gets
 * large by the kernel's tuning. That may about double it in a step.
 */
static void fit_buffers(struct peer *peer, struct queues *queues, size_t receive, size_t send)
{
	size_t receive_buffer = queues->receive_buffer, send_buffer = queues->send_buffer;
	unsigned int locks = peer->locks;

	if (receive_buffer > receive + receive / 2)
		receive_buffer = receive;
	else if (receive_buffer < MIN(receive, USUAL) / 2)
		receive_buffer = MIN(receive, USUAL);
	if (send_buffer > send && (queues->to_send > send / 2 || send <= MODEST))
		send_buffer = send;
	else if (send_buffer < MIN(send, USUAL) / 2)
		send_buffer = MIN(send, USUAL);

	if (receive_buffer != queues->receive_buffer) {
		set_buffer(peer->fd, SO_RCVBUF, receive_buffer);
		set_option(peer->fd, IPPROTO_TCP, TCP_WINDOW_CLAMP, receive_buffer);
		locks |= LOCK_RECEIVE;
	}
	if (send_buffer != queues->send_buffer) {
		set_buffer(peer->fd, SO_SNDBUF, send_buffer);
		locks |= LOCK_SEND;
	}
	peer->locks = (2 * receive_buffer > receive ? LOCK_RECEIVE : 0) |
		      (2 * send_buffer > send ? locks & LOCK_SEND : 0);
	if (peer->locks != locks)
		set_option(peer->fd, SOL_SOCKET, SO_BUF_LOCK, peer->locks);
	queues->receive_buffer = receive_buffer;
}

/* One socket of a connection under review. */
struct side {
	struct peer *peer;
	uint64_t read; /* from it, in all */
	struct queues queues;
};

static uint64_t delivered(const struct side *from, const struct side *to)
{
	return from->read - MIN(from->read, to->queues.to_send);
}

/* Fits the socket to its allowances, and returns its charge. */
static size_t review_side(const struct socket_share *share, struct side *side,
			  const struct side *other, bool quiet)
{
	struct peer *peer = side->peer;
	struct queues *queues = &side->queues;
	size_t receive = NARROW, send = NARROW;

	if (peer->fd < 0)
		return 0;
	if (!quiet) {
		receive = allowance(share, peer->fd, delivered(side, other));
		send = allowance(share, peer->fd, delivered(other, side));
	}
	/* What overflows a window that was offered has to be sent again, after a time-out. */
	if (!quiet && total < USUAL_BELOW)
		receive = MAX(receive, MIN(queues->receive_buffer, USUAL));
	if (!peer->dialled && side->read < SMALL_UPLOAD)
		receive = MIN(receive, queues->receive_buffer);
	fit_buffers(peer, queues, receive, send);
	peer->paced = send <= MODEST;
	other->peer->step = (uint32_t)MIN(MIN(send / 2, PIPE_SIZE), MAX(other->read, NARROW / 2));
	if (queues->received || queues->receive_buffer > 2 * NARROW)
		queues->received = MAX(queues->received, queues->receive_buffer);
	return queues->received + queues->to_send + queues->reserved;
}

static bool review(struct conn *conn, bool quiet)
{
	struct socket_share *share = &conn->share;
	struct flow *flow = &conn->flow;
	struct side client = { &conn->client, flow->sent, measure(conn->client.fd) };
	struct side server = { &flow->server, flow->received, measure(flow->server.fd) };
	size_t amount = review_side(share, &client, &server, quiet) +
			review_side(share, &server, &client, quiet);
	size_t step = MAX(client.peer->step, server.peer->step), before = share->charged;

	charge(share, amount + (step > MODEST ? step : 0),
	       MAX(delivered(&client, &server), delivered(&server, &client)) < PROOF_OF_READING);
	share->reviewed = (uint32_t)(flow->sent + flow->received);
	/* A request must widen a narrow window before its response comes. */
	share->interval = server.queues.receive_buffer == NARROW ? 1 : (uint32_t)step / 2;
	return total <= END_ABOVE || share->charged <= before;
}

static uint32_t moved_since_review(const struct conn *conn)
{
	return (uint32_t)(conn->flow.sent + conn->flow.received) - conn->share.reviewed;
}

bool socket_memory_account(struct conn *conn)
{
	struct socket_share *share = &conn->share;
	struct peer *server = &conn->flow.server;

	if (server->fd >= 0 && !server->charged) {
		server->charged = true;
		share->interval = 0;
		if (young_total > YOUNG_USUAL_BELOW / 2 || total > GROWTH_POOL)
			return review(conn, false);
		charge(share, MAX(share->charged, USUAL), true);
	}
	return moved_since_review(conn) < (share->interval ? share->interval : NARROW / 2) ||
	       review(conn, false);
}

static bool is_read(const struct peer *peer)
{
	return peer->fd < 0 || peer->ended || peer->watched & EV_READ;
}

bool socket_memory_sweep(struct conn *conn, uint64_t quiet_ms)
{
	bool is_short = young_total > YOUNG_USUAL_BELOW * 3 / 4 || total > GROWTH_POOL / 2;

	if (!conn->share.charged && !moved_since_review(conn) && is_read(&conn->client) &&
	    is_read(&conn->flow.server))
		return true;
	return review(conn, is_short && quiet_ms >= QUIET_MS);
}

void socket_memory_release(struct socket_share *share)
{
	charge(share, 0, false);
}

bool socket_memory_is_full(void)
{
	return total > REFUSE_ABOVE;
}

/* A buffer that is locked during the handshake would fix a small window scale for good. */
void socket_memory_prepare(int fd, size_t dials)
{
	size_t size = young_allowance(total + dials * USUAL, young_total + dials * USUAL);

	if (size >= USUAL)
		return;
	set_buffer(fd, SO_RCVBUF, size);
	set_option(fd, SOL_SOCKET, SO_BUF_LOCK, 0);
}

size_t socket_memory_charge(struct socket_share *share, int fd)
{
	struct queues queues = measure(fd);

	charge(share, queues.received + queues.to_send + queues.reserved, false);
	return queues.to_send;
}

void socket_memory_narrow(int fd)
{
	set_buffer(fd, SO_RCVBUF, NARROW);
}
