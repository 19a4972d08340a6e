#include <netinet/tcp.h>

#include "base/cleanup.h"
#include "base/linux.h"
#include "gateway/dialler/dialler.h"

static void set_option(int fd, int level, int option, int value)
{
	setsockopt(fd, level, option, &value, sizeof(value));
}

/* What has to be settled before the first segment leaves. */
static int prepare(int fd, const struct dialler_order *order, int family)
{
	union ip_socket any;
	socklen_t size = ip_to_socket(&(struct ip){ (uint8_t)family }, order->source_port, &any);

	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	if (order->we_speak_first)
		set_option(fd, IPPROTO_TCP, TCP_QUICKACK, 0);
	if (order->receive_buffer) {
		/* The kernel doubles it, and would never tune it again. */
		set_option(fd, SOL_SOCKET, SO_RCVBUF, (int)(order->receive_buffer / 2));
		set_option(fd, SOL_SOCKET, SO_BUF_LOCK, 0);
	}
	if (!order->source_port)
		return 0;
	/* NFS and others trust such a port, and in most containers anyone may bind one. */
	if (order->source_port < IPPORT_RESERVED) {
		errno = EADDRNOTAVAIL;
		return -1;
	}
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	return bind(fd, &any.any, size);
}

int dialler_connect(const struct dialler_order *order, const union ip_socket *to, int *out)
{
	auto_close int fd =
		socket(to->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int error;

	if (fd < 0 || prepare(fd, order, to->any.sa_family) < 0)
		return errno;
	error = connect(fd, &to->any, sizeof(*to)) < 0 ? errno : 0;
	/* A server on this machine has answered already. */
	if (error == EINPROGRESS)
		error = connect(fd, &to->any, sizeof(*to)) < 0 ? errno : 0;
	if (error && error != EALREADY)
		return error;
	*out = take_fd(&fd);
	return error ? EINPROGRESS : 0;
}
