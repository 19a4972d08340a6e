#include "gateway/worker/io/socket_memory.h"

#include <netinet/in.h>
#include <sys/param.h>

#include <linux/sock_diag.h>
#include <linux/tcp.h>

#include "base/linux.h"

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
#define YOUNG_FEW MIB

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

static size_t totals[SOCKET_SHARE_KINDS], total;

static void charge(struct socket_share *share, size_t amount, enum socket_share_kind kind)
{
	amount = MIN(amount, UINT32_MAX);
	total = total - share->charged + amount;
	totals[share->kind] -= share->charged;
	share->charged = (uint32_t)amount;
	share->kind = amount < MODEST ? SOCKET_SHARE_OTHER : kind;
	totals[share->kind] += amount;
}

static size_t young_total(void)
{
	return totals[SOCKET_SHARE_YOUNG] + totals[SOCKET_SHARE_YOUNG_STALLED];
}

/*
 * The kernel's counters are signed, and it reports them without the socket's lock. So one is below
 * zero now and then, when another core is in the middle of charging a packet.
 */
static struct queues measure(int fd)
{
	int32_t info[SK_MEMINFO_VARS] = { 0 };
	socklen_t size = sizeof(info);
	size_t bytes[SK_MEMINFO_VARS];

	if (fd >= 0)
		getsockopt(fd, SOL_SOCKET, SO_MEMINFO, info, &size);
	for (size_t i = 0; i < SK_MEMINFO_VARS; i++)
		bytes[i] = (size_t)MAX(info[i], 0);
	return (struct queues){ bytes[SK_MEMINFO_RMEM_ALLOC], bytes[SK_MEMINFO_RCVBUF],
				bytes[SK_MEMINFO_WMEM_QUEUED], bytes[SK_MEMINFO_SNDBUF],
				bytes[SK_MEMINFO_FWD_ALLOC] };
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

/* One socket of a connection under review. */
struct side {
	struct peer *peer;
	uint64_t read; /* from it, in all */
	struct queues queues;
	/* Not asked for while memory is ample: */
	size_t window; /* what its far end would take now */
	bool near;
};

static struct side look_at(struct peer *peer, uint64_t read, bool ample)
{
	struct side side = { peer, read, measure(peer->fd) };
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	if (!ample && peer->fd >= 0 &&
	    getsockopt(peer->fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0) {
		side.window = info.tcpi_snd_wnd - MIN(info.tcpi_snd_wnd, info.tcpi_notsent_bytes);
		side.near = info.tcpi_min_rtt < NEAR_MICROSECONDS;
	}
	return side;
}

/* What the receiver has taken, or has offered to take. */
static uint64_t accepted(const struct side *from, const struct side *to)
{
	return from->read - MIN(from->read, to->queues.to_send) + MIN(to->window, USUAL);
}

static size_t proven_least(size_t others)
{
	return others < AMPLE_BELOW ? AMPLE : others < USUAL_BELOW ? USUAL : NARROW;
}

/* However many have stalled, a few at a time get the usual start. `besides` is not yet charged. */
static size_t young_allowance(const struct socket_share *share, size_t besides)
{
	size_t others = total - share->charged + besides;
	size_t young = young_total() - (share->kind ? share->charged : 0) + besides;
	size_t moving = totals[SOCKET_SHARE_YOUNG] + besides -
			(share->kind == SOCKET_SHARE_YOUNG ? share->charged : 0);

	if (young < YOUNG_USUAL_BELOW || (moving < YOUNG_FEW && others < GROWTH_POOL))
		return proven_least(others);
	return young < YOUNG_MODEST_BELOW && others < USUAL_BELOW ? MODEST : NARROW;
}

/* For the queue that `side`, which is one of the two, has in this direction. */
static size_t allowance(const struct socket_share *share, const struct side *side,
			const struct side *from, const struct side *to)
{
	size_t others = total - share->charged, least = proven_least(others);
	size_t most = (GROWTH_POOL - MIN(others, GROWTH_POOL)) / 2;

	if (accepted(from, to) < PROOF_OF_READING)
		return young_allowance(share, 0);
	return MAX(least, side->near ? MIN(most, from->read / NEAR_DIVISOR) : most);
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

/* Fits the socket to its allowances, and returns its charge. */
static size_t review_side(const struct socket_share *share, struct side *side,
			  const struct side *other, bool quiet)
{
	struct peer *peer = side->peer;
	struct queues *queues = &side->queues;
	size_t receive, send;

	if (peer->fd < 0)
		return 0;
	receive = quiet ? NARROW : allowance(share, side, side, other);
	send = quiet ? NARROW : allowance(share, side, other, side);
	/* What overflows a window that was offered has to be sent again, after a time-out. */
	if (!quiet && total < USUAL_BELOW)
		receive = MAX(receive, MIN(queues->receive_buffer, USUAL));
	if (!peer->dialled && side->read < (receive < AMPLE ? SMALL_UPLOAD : NARROW / 2))
		receive = MIN(receive, queues->receive_buffer);
	fit_buffers(peer, queues, receive, send);
	peer->paced = send <= MODEST;
	other->peer->step =
		(uint32_t)MIN(MIN(send / 2, PIPE_SIZE), MAX(4 * other->read, NARROW / 2));
	if (queues->received || queues->receive_buffer > 2 * NARROW)
		queues->received = MAX(queues->received, queues->receive_buffer);
	return queues->received + queues->to_send + queues->reserved;
}

static bool review(struct socket_pair pair, bool quiet)
{
	struct socket_share *share = pair.share;
	size_t before = share->charged;
	bool ample = total - before < AMPLE_BELOW;
	struct side client = look_at(pair.client, pair.sent, ample || quiet);
	struct side server = look_at(pair.server, pair.received, ample || quiet);
	size_t amount = review_side(share, &client, &server, quiet) +
			review_side(share, &server, &client, quiet);
	size_t step = MAX(client.peer->step, server.peer->step);
	bool proven =
		MAX(accepted(&client, &server), accepted(&server, &client)) >= PROOF_OF_READING;
	enum socket_share_kind young = quiet ? SOCKET_SHARE_YOUNG_STALLED : SOCKET_SHARE_YOUNG;

	charge(share, amount + (step > MODEST ? step : 0), proven ? SOCKET_SHARE_OTHER : young);
	share->reviewed = (uint32_t)(pair.sent + pair.received);
	/* A request must widen a narrow window before its response comes. */
	share->interval = server.queues.receive_buffer == NARROW ? 1 : (uint32_t)step / 2;
	return total <= END_ABOVE || share->charged <= before;
}

static uint32_t moved_since_review(struct socket_pair pair)
{
	return (uint32_t)(pair.sent + pair.received) - pair.share->reviewed;
}

bool socket_memory_account(struct socket_pair pair)
{
	struct socket_share *share = pair.share;
	struct peer *server = pair.server;

	if (server->fd >= 0 && !server->charged) {
		server->charged = true;
		share->interval = 0;
		if (young_total() > YOUNG_USUAL_BELOW / 2 || total > GROWTH_POOL)
			return review(pair, false);
		charge(share, MAX(share->charged, USUAL), SOCKET_SHARE_YOUNG);
	}
	return moved_since_review(pair) < (share->interval ? share->interval : NARROW / 2) ||
	       review(pair, false);
}

static bool is_read(const struct peer *peer)
{
	return peer->fd < 0 || peer->ended || peer->watched & EV_READ;
}

bool socket_memory_sweep(struct socket_pair pair, uint64_t quiet_ms)
{
	bool is_short = young_total() > YOUNG_USUAL_BELOW * 3 / 4 || total > GROWTH_POOL / 2;

	if (!pair.share->charged && !moved_since_review(pair) && is_read(pair.client) &&
	    is_read(pair.server))
		return true;
	return review(pair, is_short && quiet_ms >= QUIET_MS);
}

void socket_memory_release(struct socket_share *share)
{
	charge(share, 0, SOCKET_SHARE_OTHER);
}

bool socket_memory_is_full(void)
{
	return total > REFUSE_ABOVE;
}

/* A buffer that is locked during the handshake would fix a small window scale for good. */
uint32_t socket_memory_first_buffer(size_t dials)
{
	size_t size = young_allowance(&(struct socket_share){ 0 }, dials * USUAL);

	return size < USUAL ? (uint32_t)size : 0;
}

size_t socket_memory_charge(struct socket_share *share, int fd)
{
	struct queues queues = measure(fd);

	charge(share, queues.received + queues.to_send + queues.reserved,
	       SOCKET_SHARE_YOUNG_STALLED);
	return queues.to_send;
}

void socket_memory_narrow(int fd)
{
	set_buffer(fd, SO_RCVBUF, NARROW);
}
