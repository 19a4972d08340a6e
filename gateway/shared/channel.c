#include "gateway/shared/channel.h"

#include <sys/socket.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/units.h"

struct header {
	uint32_t type, size;
};

int channel_open(int ends[2])
{
	static const struct timeval patience = { CHANNEL_PATIENCE_SECONDS, 0 };

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	return setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) |
	       setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
}

bool channel_has_news(int channel)
{
	char byte;

	return recv(channel, &byte, 1, MSG_PEEK | MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

int channel_send_fds(int channel, enum message_type type, struct cursor body, const int *fds,
		     size_t count)
{
	struct header header = { type, (uint32_t)body.size };
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)body.data, body.size } };
	ssize_t sent = TEMP_FAILURE_RETRY(
		descriptors_send(channel, parts, ARRAY_SIZE(parts), fds, count, 0));

	if (sent < (ssize_t)sizeof(header) || !cursor_skip(&body, (size_t)sent - sizeof(header)))
		return -1;
	return file_write_all(channel, body);
}

/* Without sendmsg(), which the worker's filter forbids on this socket. */
int channel_send(int channel, enum message_type type, struct cursor body)
{
	struct header header = { type, (uint32_t)body.size };
	auto_buffer struct buffer whole = { 0 };
	struct cursor rest;
	ssize_t sent;

	buffer_add(&whole, &header, sizeof(header));
	buffer_add_cursor(&whole, body);
	rest = buffer_view(&whole);
	sent = TEMP_FAILURE_RETRY(send(channel, rest.data, rest.size, MSG_NOSIGNAL));
	return sent < 0 || !cursor_skip(&rest, (size_t)sent) ? -1 : file_write_all(channel, rest);
}

static int fail(int error)
{
	errno = error;
	return -1;
}

/* Without room for them, the kernel closes any descriptors that came. */
static int receive_header(int channel, struct header *header, bool trusted, struct message *out)
{
	struct iovec part = { header, sizeof(*header) };
	ssize_t got = TEMP_FAILURE_RETRY(descriptors_receive(channel, part, out->fds,
							     trusted ? ARRAY_SIZE(out->fds) : 0,
							     &out->fd_count, MSG_WAITALL));

	if (got != sizeof(*header))
		return got < 0 ? -1 : fail(EPIPE);
	return 0;
}

int channel_receive(int channel, size_t most, bool trusted, struct message *message)
{
	struct header header;
	uint64_t deadline_ms;

	message_free(message);
	if (receive_header(channel, &header, trusted, message) < 0)
		return -1;
	if (header.type >= MESSAGE_TYPE_COUNT || header.size > most)
		return fail(EPROTO);
	message->type = header.type;
	deadline_ms = units_now_ms() + CHANNEL_PATIENCE_SECONDS * 1000;
	while (message->body.size < header.size) {
		size_t left = header.size - message->body.size;
		ssize_t got = TEMP_FAILURE_RETRY(
			recv(channel, buffer_reserve(&message->body, left), left, MSG_WAITALL));

		if (got <= 0)
			return got < 0 ? -1 : fail(EPIPE);
		/* Each call starts the socket's timeout anew, which a trickle could use for ever.
		 */
		if (!trusted && (size_t)got < left && units_now_ms() > deadline_ms)
			return fail(EAGAIN);
		message->body.size += (size_t)got;
	}
	return 0;
}

void message_free(struct message *message)
{
	buffer_free(&message->body);
	message->fd_count = 0;
}

bool message_read(const struct message *message, void *to, size_t size)
{
	struct cursor body = buffer_view(&message->body);

	return body.size == size && cursor_copy(&body, to, size);
}
