/*
 * Passes descriptors over a Unix socket. Both calls return what sendmsg() and recvmsg() do. They
 * are inline for the sandbox's stub, which links nothing but libc.
 */
#pragma once

#include <assert.h>
#include <string.h>
#include <sys/socket.h>

#define DESCRIPTORS_MAX 64 /* in one message */

union descriptors_space {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int) * DESCRIPTORS_MAX)];
};

/* `count` may be 0. Raises no SIGPIPE. */
static inline ssize_t descriptors_send(int socket, struct iovec *parts, size_t part_count,
				       const int *fds, size_t count, int flags)
{
	size_t size = count * sizeof(*fds);
	union descriptors_space control = { .space = { 0 } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = part_count };

	assert(count <= DESCRIPTORS_MAX);
	if (count) {
		control.header = (struct cmsghdr){ CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(&control.header), fds, size);
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(size);
	}
	return sendmsg(socket, &message, flags | MSG_NOSIGNAL);
}

/*
 * `fds` has room for `most`, and *count says how many came. The kernel closes any more than that,
 * so with 0 the sender can plant none.
 */
static inline ssize_t descriptors_receive(int socket, struct iovec part, int *fds, size_t most,
					  size_t *count, int flags)
{
	union descriptors_space control;
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = most ? CMSG_LEN(most * sizeof(*fds)) : 0 };
	const struct cmsghdr *passed;
	ssize_t got;

	assert(most <= DESCRIPTORS_MAX);
	got = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
	passed = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
	*count = 0;
	if (passed && passed->cmsg_level == SOL_SOCKET && passed->cmsg_type == SCM_RIGHTS) {
		*count = (passed->cmsg_len - CMSG_LEN(0)) / sizeof(*fds);
		memcpy(fds, CMSG_DATA(passed), *count * sizeof(*fds));
	}
	return got;
}
