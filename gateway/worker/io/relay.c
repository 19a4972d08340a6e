/*
 * There are three ways to move bytes between plain sockets. Each starts only when all earlier
 * bytes have been written.
 *
 *	copy	for small reads, where it is the fastest. What the receiver does not take is kept.
 *	splice	once a read fills the small buffer: through a pipe, without touching the bytes.
 *	peek	in place of splice when there is no pipe. Only what the receiver took is consumed,
 *		so any number of stalled transfers costs this process no memory.
 */
#include "gateway/worker/io/relay.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"

#define SMALL_READ 8192

/* No more than HTTP/2's acknowledgements or an alert take inside TLS. */
#define ASIDE_MAX 80

static uint8_t scratch[131072];

/* Whether the bytes end with a TLS record that has the type and the size of an encrypted alert. */
static bool end_with_alert(const uint8_t *bytes, size_t size)
{
	/* TLS 1.3; TLS 1.2 with AES-GCM, and with ChaCha20. */
	static const uint8_t headers[][5] = { { 23, 3, 3, 0, 19 },
					      { 21, 3, 3, 0, 26 },
					      { 21, 3, 3, 0, 18 } };

	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		size_t record = sizeof(headers[i]) + headers[i][4];

		if (size >= record &&
		    !memcmp(bytes + size - record, headers[i], sizeof(headers[i])))
			return true;
	}
	return false;
}

static void note_turn(struct peer *from, struct peer *to, size_t size)
{
	if (size <= ASIDE_MAX)
		return;
	from->spoke_last = true;
	to->spoke_last = to->took_leave = false;
}

static enum io move_by_copy(struct peer *from, struct peer *to, size_t most, size_t *moved)
{
	size_t room = MIN(most, SMALL_READ);
	ssize_t got = recv(from->fd, scratch, room, 0);
	enum io io = peer_did_read(from, got);
	size_t written;
	bool last;

	if (io != IO_DONE)
		return io;
	*moved = (size_t)got;
	from->took_leave = end_with_alert(scratch, *moved);
	/* The last bytes may wait for the FIN that follows. A reset would discard them. */
	last = from->ending && !from->broken && !to->paced && *moved < room;
	written = peer_write(to, cursor_of(scratch, *moved), last);
	buffer_add(&to->out, scratch + written, *moved - written);
	return IO_DONE;
}

static enum io move_by_splice(struct peer *from, struct peer *to, struct pipe *pipe, size_t most,
			      size_t *moved)
{
	ssize_t got = splice(from->fd, NULL, pipe->write_end, NULL, most, SPLICE_F_NONBLOCK);
	if (got <= 0)
		pipes_give_back(pipe);
	/* splice() stops for good at an urgent byte, so only a plain read can tell what is next. */
	if (got == 0 || (got < 0 && errno == EAGAIN))
		return move_by_copy(from, to, most, moved);
	if (peer_did_read(from, got) != IO_DONE)
		return IO_FAILED;
	*moved = pipe->held = (size_t)got;
	to->pipe = pipe;
	return IO_DONE;
}

static enum io move_by_peek(struct peer *from, struct peer *to, size_t most, size_t *moved)
{
	ssize_t got = recv(from->fd, scratch, MIN(most, sizeof(scratch)), MSG_PEEK);
	enum io io = peer_did_read(from, got);

	if (io != IO_DONE)
		return io;
	*moved = peer_write(to, cursor_of(scratch, (size_t)got), false);
	if (*moved && recv(from->fd, scratch, *moved, MSG_TRUNC) != (ssize_t)*moved)
		from->broken = from->reset = from->ended = true;
	return IO_DONE;
}

static enum io move_from_socket(struct peer *from, struct peer *to, size_t most, size_t *moved)
{
	struct pipe *pipe;
	enum io io;

	if (!peer_may_read(from))
		return IO_WAIT;
	most = MIN(most, from->step ? from->step : SMALL_READ);
	if (!from->bulk)
		io = move_by_copy(from, to, most, moved);
	else if ((pipe = pipes_take()))
		io = move_by_splice(from, to, pipe, most, moved);
	else
		io = move_by_peek(from, to, most, moved);
	if (io == IO_DONE && !to->blocked)
		from->bulk = *moved >= SMALL_READ;
	return io;
}

static enum io move_once(struct peer *from, struct peer *to, size_t most, size_t *moved)
{
	if (from->in.size) {
		*moved = MIN(most, from->in.size);
		if (*moved == from->in.size) {
			buffer_move(&to->out, &from->in);
			return IO_DONE;
		}
		buffer_add(&to->out, buffer_view(&from->in).data, *moved);
		buffer_consume(&from->in, *moved);
		return IO_DONE;
	}
	if (from->ended || from->tls || to->tls || from->stream)
		return peer_fill(from);
	return move_from_socket(from, to, most, moved);
}

enum io relay_move(struct peer *from, struct peer *to, uint64_t most, uint64_t *moved)
{
	for (;;) {
		/* What was read earlier joins what waits, so a head and its body take one write. */
		bool joins = most && from->in.size && !to->pipe && peer_may_write(to);
		enum io io = joins ? IO_DONE : peer_flush(to);
		size_t size = 0;

		if (io != IO_DONE || !most)
			return io;
		if (!peer_may_write(to))
			return IO_WAIT;
		io = move_once(from, to, MIN(most, PIPE_SIZE), &size);
		if (io != IO_DONE)
			return io;
		note_turn(from, to, size);
		*moved += size;
		most -= size;
	}
}
