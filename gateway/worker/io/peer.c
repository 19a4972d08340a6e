#include "gateway/worker/io/peer.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/memory.h"
#include "gateway/worker/io/http2_stream.h"
#include "gateway/worker/io/linger.h"
#include "gateway/worker/io/source_ports.h"
#include "gateway/worker/io/tls_socket.h"

#define COPY_MAX (1 << 20)
/* A whole TLS record. */
#define FILL_SIZE 16384

void peer_open(struct peer *peer, struct event_base *base, int fd, event_callback_fn wake,
	       void *context)
{
	*peer = (struct peer){ .fd = fd };
	event_assign(&peer->event, base, fd, 0, wake, context);
}

void peer_move(struct peer *to, struct peer *from, event_callback_fn wake, void *context)
{
	*to = *from;
	to->wanted = 0;
	event_assign(&to->event, event_get_base(&from->event), to->fd, to->watched | EV_PERSIST,
		     wake, context);
	/* In this order the kernel hears of no change. */
	if (to->watched)
		event_add(&to->event, NULL);
	event_del(&from->event);
	*from = (struct peer){ .fd = -1 };
}

void peer_ready(struct peer *peer, short what)
{
	/* TLS may have to write in order to read, and the reverse. */
	if (what & EV_READ || peer->tls)
		peer->readable = true;
	if (what & EV_CLOSED)
		peer->ending = true;
	if (what & EV_WRITE || peer->tls)
		peer->blocked = false;
}

void peer_watch(struct peer *peer)
{
	struct event *event = &peer->event;

	if (peer->wanted & EV_READ)
		peer->wanted |= EV_CLOSED;
	if (peer->fd >= 0 && peer->wanted != peer->watched) {
		event_del(event);
		event_assign(event, event_get_base(event), peer->fd, peer->wanted | EV_PERSIST,
			     event_get_callback(event), event_get_callback_arg(event));
		if (peer->wanted)
			event_add(event, NULL);
		peer->watched = peer->wanted;
	}
	peer->wanted = 0;
}

void peer_reset_at_close(int fd)
{
	static const struct linger at_once = { .l_onoff = 1, .l_linger = 0 };

	setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

/* Comes before our FIN. Under TLS, `ended` does not mean that the other side's has arrived. */
static void prepare_end(struct peer *peer)
{
	if (!peer->dialled || peer->shut || peer->broken || peer->ending ||
	    (peer->ended && !peer->tls))
		return;
	peer->waits = true;
	ports_expect_wait(peer->fd);
}

static void close_socket(struct peer *peer, bool reset)
{
	if (!reset) {
		prepare_end(peer);
		linger_close(peer);
		return;
	}
	peer_reset_at_close(peer->fd);
	if (peer->dialled)
		ports_close(peer->fd, peer->waits ? PORT_WAITS : PORT_FREE);
	else
		close(peer->fd);
}

void peer_close(struct peer *peer, bool reset)
{
	if (peer->stream) {
		http2_stream_close(peer->stream);
	} else if (peer->fd >= 0) {
		event_del(&peer->event);
		if (peer->tls)
			tls_socket_push(peer->tls);
		close_socket(peer, reset);
	}
	SSL_free(peer->tls);
	peer_drop_copy(peer);
	buffer_free(&peer->in);
	buffer_free(&peer->out);
	if (peer->pipe)
		pipes_give_back(peer->pipe);
	*peer = (struct peer){ .fd = -1 };
}

static enum io wait_for(struct peer *peer, short what)
{
	peer->wanted = (short)(peer->wanted | what);
	return IO_WAIT;
}

static enum io fail(struct peer *peer)
{
	peer->broken = peer->reset = true;
	return IO_FAILED;
}

/* A peer that closed in order answers what still reaches it, such as a close_notify, with a reset.
 */
static enum io fail_late(struct peer *peer)
{
	peer->broken = true;
	return IO_FAILED;
}

/* The kernel reports a reset once. If a write took the report, reads see a plain end. */
static enum io reach_end(struct peer *peer)
{
	peer->took_leave |= !peer->ended && !peer->reset;
	peer->ended = true;
	return peer->reset ? IO_FAILED : IO_END;
}

/* Interprets a TLS call that did not succeed. */
static enum io tls_outcome(struct peer *peer, int result)
{
	int error = SSL_get_error(peer->tls, result);
	int reason = ERR_GET_REASON(ERR_peek_error());

	ERR_clear_error();
	if (error == SSL_ERROR_WANT_READ)
		return wait_for(peer, EV_READ);
	if (error == SSL_ERROR_WANT_WRITE)
		return wait_for(peer, EV_WRITE);
	peer->refused_alpn = reason == SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL;
	peer->truncated = reason == SSL_R_UNEXPECTED_EOF_WHILE_READING;
	if (error != SSL_ERROR_ZERO_RETURN && !peer->truncated)
		fail(peer);
	return reach_end(peer);
}

bool peer_may_read(struct peer *peer)
{
	if (!peer->readable)
		wait_for(peer, EV_READ);
	return peer->readable;
}

enum io peer_did_read(struct peer *peer, ssize_t result)
{
	peer->readable = result > 0 && peer->ending;
	if (result > 0)
		return IO_DONE;
	if (result == 0)
		return reach_end(peer);
	if (errno == EAGAIN)
		return wait_for(peer, EV_READ);
	peer->ended = true;
	return fail(peer);
}

enum io peer_fill(struct peer *peer)
{
	static uint8_t scratch[FILL_SIZE];
	ssize_t got;
	enum io io;

	if (peer->ended)
		return reach_end(peer);
	if (peer->stream) {
		io = http2_stream_read(peer->stream);
		if (io == IO_FAILED)
			fail(peer);
		return io == IO_DONE || io == IO_WAIT ? io : reach_end(peer);
	}
	if (!peer_may_read(peer))
		return IO_WAIT;
	if (peer->tls) {
		got = SSL_read(peer->tls, scratch, sizeof(scratch));
		/* No event announces what OpenSSL has read ahead. */
		peer->readable = got > 0 && SSL_has_pending(peer->tls);
		io = got > 0 ? IO_DONE : tls_outcome(peer, (int)got);
	} else {
		got = recv(peer->fd, scratch, sizeof(scratch), 0);
		io = peer_did_read(peer, got);
	}
	if (io != IO_DONE)
		return io;
	buffer_add(&peer->in, scratch, (size_t)got);
	if (peer->copy && peer->copy->size < COPY_MAX)
		buffer_add(peer->copy, scratch, (size_t)got);
	else
		peer_drop_copy(peer);
	return io;
}

void peer_keep_copy(struct peer *peer)
{
	peer_drop_copy(peer);
	peer->copy = mem_alloc(sizeof(*peer->copy));
	buffer_add_cursor(peer->copy, buffer_view(&peer->in));
}

void peer_drop_copy(struct peer *peer)
{
	if (peer->copy)
		buffer_free(peer->copy);
	free(take_pointer(&peer->copy));
}

void peer_rewind(struct peer *peer)
{
	buffer_free(&peer->in);
	buffer_move(&peer->in, peer->copy);
	peer_drop_copy(peer);
}

/* Interprets the result of a write of `size` bytes on the plain socket. */
static size_t did_write(struct peer *peer, ssize_t result, size_t size)
{
	if (result < 0 && errno == EPIPE) {
		fail_late(peer);
	} else if (result < 0 && errno != EAGAIN) {
		fail(peer);
	} else if (result != (ssize_t)size) {
		peer->blocked = true;
		wait_for(peer, EV_WRITE);
	} else {
		/* Even a full socket adds to its last segment, up to 64 KiB. */
		peer->blocked = peer->paced;
	}
	return (size_t)MAX(result, 0);
}

/* A peer that takes no more may have answered first, and that is still to be read. */
static size_t write_tls(struct peer *peer, struct cursor bytes)
{
	size_t size = bytes.size;
	bool had_ended = peer->ended;

	/* A client that never read its ticket would leave with a reset, so it goes with a reply. */
	if (peer->owes_ticket && SSL_new_session_ticket(peer->tls))
		tls_socket_expect_more(peer->tls);
	peer->owes_ticket = false;
	while (bytes.size) {
		int done = SSL_write(peer->tls, bytes.data, (int)MIN(bytes.size, FILL_SIZE));

		if (done <= 0 || !cursor_skip(&bytes, (size_t)done)) {
			if (tls_outcome(peer, done) != IO_WAIT)
				fail(peer);
			peer->ended = had_ended;
			break;
		}
	}
	return size - bytes.size;
}

bool peer_may_write(struct peer *peer)
{
	if (peer->blocked && !peer->broken)
		wait_for(peer, EV_WRITE);
	return !peer->blocked && !peer->broken;
}

size_t peer_write(struct peer *peer, struct cursor bytes, bool last)
{
	if (!peer_may_write(peer))
		return 0;
	if (peer->stream) {
		http2_stream_write(peer->stream, bytes);
		return bytes.size;
	}
	if (peer->tls)
		return write_tls(peer, bytes);
	return did_write(peer, send(peer->fd, bytes.data, bytes.size, last ? MSG_MORE : 0),
			 bytes.size);
}

enum io peer_flush(struct peer *peer)
{
	struct pipe *pipe = peer->pipe;

	if (pipe && peer_may_write(peer)) {
		pipe->held -= did_write(
			peer,
			splice(pipe->read_end, NULL, peer->fd, NULL, pipe->held, SPLICE_F_NONBLOCK),
			pipe->held);
		if (!pipe->held)
			pipes_give_back(take_pointer(&peer->pipe));
	} else if (!pipe && peer->out.size) {
		buffer_consume(&peer->out, peer_write(peer, buffer_view(&peer->out), false));
	}
	if (peer->broken)
		return IO_FAILED;
	return peer->pipe || peer->out.size ? IO_WAIT : IO_DONE;
}

enum io peer_shut(struct peer *peer, bool clean)
{
	enum io io = peer_flush(peer);

	if (io != IO_DONE || peer->shut)
		return io;
	if (peer->stream) {
		http2_stream_finish(peer->stream);
		peer->shut = true;
		return IO_DONE;
	}
	if (peer->tls && clean && !peer->truncated) {
		bool had_ended = peer->ended && !peer->reset;
		int result;

		tls_socket_expect_more(peer->tls);
		result = SSL_shutdown(peer->tls);
		if (result < 0 && tls_outcome(peer, result) == IO_WAIT)
			return IO_WAIT;
		/* A peer that has ended need not stay for our alert. */
		peer->reset &= !had_ended;
	}
	prepare_end(peer);
	peer->shut = true;
	return shutdown(peer->fd, SHUT_WR) < 0 ? fail_late(peer) : IO_DONE;
}

void peer_start_tls(struct peer *peer, SSL *tls)
{
	tls_socket_attach(tls, peer->fd, &peer->in);
	SSL_set_read_ahead(tls, 1);
	peer->tls = tls;
	peer->owes_ticket = SSL_is_server(tls);
	peer->readable = true;
}

enum io peer_handshake(struct peer *peer)
{
	int result;
	enum io io;

	if (SSL_is_init_finished(peer->tls))
		return IO_DONE;
	result = SSL_do_handshake(peer->tls);
	io = result == 1 ? IO_DONE : tls_outcome(peer, result);
	return io == IO_END || (io == IO_DONE && tls_socket_has_early(peer->tls)) ? fail(peer) : io;
}

void peer_probe(struct peer *peer, int seconds)
{
	static const int on = 1;

	if (peer->probed || peer->fd < 0)
		return;
	peer->probed = true;
	setsockopt(peer->fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof(seconds));
	setsockopt(peer->fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof(seconds));
	setsockopt(peer->fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
}

static struct tcp_info info_of(const struct peer *peer)
{
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	if (peer->fd >= 0)
		getsockopt(peer->fd, IPPROTO_TCP, TCP_INFO, &info, &size);
	return info;
}

bool peer_is_dead(const struct peer *peer)
{
	return !(peer->watched & EV_READ) && !peer->shut && info_of(peer).tcpi_state == TCP_CLOSE;
}

bool peer_is_silent(const struct peer *peer)
{
	return info_of(peer).tcpi_unacked || linger_unsent(peer->fd);
}
