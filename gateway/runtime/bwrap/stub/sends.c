#include "gateway/runtime/bwrap/stub/sends.h"

#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include "gateway/runtime/bwrap/stub/sockets.h"

#define STREAM_PIECE ((size_t)256 * 1024)
#define DATAGRAM_MAX ((size_t)4 * 1024 * 1024)
#define CONTROL_MAX 20480
#define RIGHTS_MAX 253 /* the kernel's own */

/* The broker's copy of a message. The data stays with the caller until it is sent. */
struct message {
	struct socket_address address;
	struct iovec parts[IOV_MAX];
	size_t part_count, size;
	_Alignas(struct cmsghdr) char control[CONTROL_MAX];
	size_t control_size;
	int rights[RIGHTS_MAX];
	size_t right_count;
};

static void message_init(struct message *message)
{
	message->address = (struct socket_address){ .file = -1 };
	message->part_count = message->size = message->control_size = message->right_count = 0;
}

static void message_close(struct message *message)
{
	sockets_close_address(&message->address);
	while (message->right_count)
		cleanup_close(&message->rights[--message->right_count]);
}

/* Other kinds of Unix socket refuse an address, or ignore it. */
static bool goes_by_path(const struct socket_copy *socket)
{
	return socket->family == AF_UNIX && socket->type == SOCK_DGRAM;
}

static long translate_rights(const struct call *call, struct message *message, int *fds,
			     size_t count)
{
	if (count > RIGHTS_MAX - message->right_count)
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		fds[i] = call_get_fd(call, fds[i]);
		if (fds[i] < 0)
			return -errno;
		message->rights[message->right_count++] = fds[i];
	}
	return 0;
}

/* Steps exactly as the kernel will: a number that we missed would name a descriptor of ours. */
static long translate_control(const struct call *call, struct message *message)
{
	size_t size = message->control_size;
	long result = 0;

	for (size_t at = 0; !result && at + sizeof(struct cmsghdr) <= size;) {
		struct cmsghdr *item = (struct cmsghdr *)(message->control + at);

		if (item->cmsg_len < sizeof(*item) || item->cmsg_len > size - at)
			return -EINVAL;
		if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_RIGHTS)
			result = translate_rights(call, message, (int *)CMSG_DATA(item),
						  (item->cmsg_len - sizeof(*item)) / sizeof(int));
		/* A sender can name no process but itself. */
		if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_CREDENTIALS &&
		    item->cmsg_len == CMSG_LEN(sizeof(struct ucred)))
			((struct ucred *)CMSG_DATA(item))->pid = getpid();
		at += CMSG_ALIGN(item->cmsg_len);
	}
	return result;
}

static long read_message(const struct call *call, uint64_t from, struct message *message)
{
	struct msghdr header;

	if (call_read(call, from, &header, sizeof(header)) < 0)
		return -errno;
	if (header.msg_iovlen > IOV_MAX)
		return -EMSGSIZE;
	if (header.msg_controllen > CONTROL_MAX)
		return -ENOBUFS;
	message->part_count = header.msg_iovlen;
	message->control_size = header.msg_controllen;
	if (sockets_read_address(call, (uintptr_t)header.msg_name,
				 header.msg_name ? header.msg_namelen : 0, &message->address) < 0 ||
	    call_read(call, (uintptr_t)header.msg_iov, message->parts,
		      message->part_count * sizeof(struct iovec)) < 0 ||
	    call_read(call, (uintptr_t)header.msg_control, message->control,
		      message->control_size) < 0)
		return -errno;
	for (size_t i = 0; i < message->part_count; i++)
		message->size += MIN(message->parts[i].iov_len, INT_MAX - message->size);
	return translate_control(call, message);
}

static int read_data(const struct call *call, const struct message *message, size_t skip,
		     char *data, size_t size)
{
	for (const struct iovec *part = message->parts; size; part++) {
		size_t skipped = MIN(skip, part->iov_len);
		size_t taken = MIN(size, part->iov_len - skipped);

		if (call_read(call, (uintptr_t)part->iov_base + skipped, data, taken) < 0)
			return -1;
		skip -= skipped;
		data += taken;
		size -= taken;
	}
	return 0;
}

/* The address and the control data go with the first piece. */
static long send_pieces(const struct call *call, int socket, struct message *message, size_t most,
			int flags)
{
	auto_free char *data = malloc(MIN(message->size, most) + 1);
	struct iovec piece = { data };
	struct msghdr header = {
		.msg_name = message->address.size ? &message->address.bytes : NULL,
		.msg_namelen = message->address.size,
		.msg_iov = &piece,
		.msg_iovlen = 1,
		.msg_control = message->control,
		.msg_controllen = message->control_size,
	};
	size_t done = 0;
	ssize_t sent;

	if (!data)
		return -ENOMEM;
	do {
		piece.iov_len = MIN(message->size - done, most);
		sent = read_data(call, message, done, data, piece.iov_len) < 0
			       ? -1
			       : sendmsg(socket, &header, flags | MSG_NOSIGNAL);
		if (sent < 0)
			return done ? (long)done : -errno;
		done += (size_t)sent;
		header = (struct msghdr){ .msg_iov = &piece, .msg_iovlen = 1 };
	} while ((size_t)sent == piece.iov_len && done < message->size);
	return (long)done;
}

static long send_message(const struct call *call, const struct socket_copy *socket,
			 struct message *message, int flags)
{
	bool stream = socket->type == SOCK_STREAM;
	long result;

	/* The kernel would go on reading our copy. This is its own way to decline. */
	if (flags & MSG_ZEROCOPY)
		return -ENOBUFS;
	if (!call->may_block)
		flags |= MSG_DONTWAIT;
	if (!stream && message->size > DATAGRAM_MAX)
		return -EMSGSIZE;
	if (goes_by_path(socket) && sockets_vet_address(call, &message->address) < 0)
		return -errno;
	result =
		send_pieces(call, socket->fd, message, stream ? STREAM_PIECE : DATAGRAM_MAX, flags);
	if (result == -EPIPE && stream && !(flags & MSG_NOSIGNAL))
		tgkill(call->process, call->thread, SIGPIPE);
	return result;
}

static long send_to_address(const struct call *call, const struct socket_copy *socket)
{
	const uint64_t *arguments = call->arguments;
	auto_with(message_close) struct message message;

	message_init(&message);
	message.size = MIN(arguments[2], INT_MAX);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	message.parts[0] = (struct iovec){ (void *)(uintptr_t)arguments[1], message.size };
	if (sockets_read_address(call, arguments[4], arguments[5], &message.address) < 0)
		return -errno;
	return send_message(call, socket, &message, (int)arguments[3]);
}

static long send_header(const struct call *call, const struct socket_copy *socket, uint64_t header,
			uint64_t flags)
{
	auto_with(message_close) struct message message;
	long result;

	message_init(&message);
	result = read_message(call, header, &message);
	return result < 0 ? result : send_message(call, socket, &message, (int)flags);
}

static long send_one(const struct call *call, const struct socket_copy *socket)
{
	return send_header(call, socket, call->arguments[1], call->arguments[2]);
}

/* On a stream one message may go in part, so none may follow it. */
static long send_many(const struct call *call, const struct socket_copy *socket)
{
	long count =
		MIN((unsigned int)call->arguments[2], socket->type == SOCK_STREAM ? 1 : IOV_MAX);

	for (long i = 0; i < count; i++) {
		uint64_t entry = call->arguments[1] + i * sizeof(struct mmsghdr);
		long sent = send_header(call, socket, entry, call->arguments[3]);

		if (sent >= 0 && call_write(call, entry + offsetof(struct mmsghdr, msg_len),
					    &(unsigned int){ (unsigned int)sent }, sizeof(int)) < 0)
			sent = -errno;
		if (sent < 0)
			return i ? i : sent;
	}
	return count;
}

static long with_socket(const struct call *call, uint64_t flags,
			long (*send)(const struct call *, const struct socket_copy *))
{
	auto_with(sockets_close_copy) struct socket_copy socket = { -1 };

	if (sockets_copy(call, &socket) < 0)
		return -errno;
	if (call->alone && !goes_by_path(&socket))
		return CALL_CONTINUE;
	if (socket.blocks && !(flags & MSG_DONTWAIT) && !call->may_block)
		return CALL_DEFER;
	return send(call, &socket);
}

long sends_sendto(struct call *call)
{
	return with_socket(call, call->arguments[3], send_to_address);
}

long sends_sendmsg(struct call *call)
{
	return with_socket(call, call->arguments[2], send_one);
}

long sends_sendmmsg(struct call *call)
{
	return with_socket(call, call->arguments[3], send_many);
}
