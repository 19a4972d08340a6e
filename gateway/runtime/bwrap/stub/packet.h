/* Packets that may carry one descriptor. The monitor uses these too. */
#pragma once

#include <string.h>
#include <sys/socket.h>

/* `fd` is -1 for none. */
static inline ssize_t packet_send(int channel, const void *data, size_t size, int fd, int flags)
{
	_Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof(fd))] = { 0 };
	struct iovec part = { (void *)data, size };
	struct msghdr message = {
		.msg_iov = &part,
		.msg_iovlen = 1,
		.msg_control = space,
		.msg_controllen = fd < 0 ? 0 : sizeof(space),
	};
	struct cmsghdr *rights = (struct cmsghdr *)space;

	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	return sendmsg(channel, &message, flags | MSG_NOSIGNAL);
}

/* Sets *fd to the descriptor that came, or to -1. */
static inline ssize_t packet_receive(int channel, void *data, size_t size, int *fd, int flags)
{
	_Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof(*fd))];
	struct iovec part = { data, size };
	struct msghdr message = {
		.msg_iov = &part,
		.msg_iovlen = 1,
		.msg_control = space,
		.msg_controllen = CMSG_LEN(sizeof(*fd)),
	};
	ssize_t got = recvmsg(channel, &message, flags | MSG_CMSG_CLOEXEC);

	*fd = -1;
	if (got > 0 && CMSG_FIRSTHDR(&message))
		memcpy(fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(*fd));
	return got;
}
