#include "dns/wire/stream.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/memory.h"

static enum parse receive(struct dns_stream *stream, int fd, uint8_t *to, size_t missing)
{
	ssize_t size = recv(fd, to, missing, 0);

	if (size <= 0)
		return size < 0 && errno == EAGAIN ? PARSE_MORE : PARSE_INVALID;
	stream->received += (size_t)size;
	return (size_t)size == missing ? PARSE_DONE : PARSE_MORE;
}

static enum parse read_length(struct dns_stream *stream, int fd, size_t most)
{
	struct cursor length = cursor_of(stream->length, DNS_LENGTH_SIZE);
	enum parse result = receive(stream, fd, stream->length + stream->received,
				    DNS_LENGTH_SIZE - stream->received);
	uint16_t size;

	if (result != PARSE_DONE)
		return result;
	if (!cursor_u16(&length, &size) || !size || size > most)
		return PARSE_INVALID;
	stream->size = size;
	stream->body = mem_alloc(size);
	return PARSE_DONE;
}

enum parse dns_stream_read(struct dns_stream *stream, int fd, size_t most)
{
	enum parse result = stream->body ? PARSE_DONE : read_length(stream, fd, most);
	size_t have;

	if (result != PARSE_DONE)
		return result;
	have = stream->received - DNS_LENGTH_SIZE;
	return receive(stream, fd, stream->body + have, stream->size - have);
}

void dns_stream_reset(struct dns_stream *stream)
{
	free(stream->body);
	*stream = (struct dns_stream){ 0 };
}
