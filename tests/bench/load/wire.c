#include <errno.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "tests/bench/load/load.h"

static const int on = 1;

long wire_must(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

void wire_tune(int fd)
{
	static const struct timeval patience = { PATIENCE_S };

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

int wire_connect(const struct job *job, int type)
{
	int fd = (int)wire_must(socket(AF_INET, type, 0), "socket");

	if (!(type & SOCK_NONBLOCK))
		wire_tune(fd);
	if (connect(fd, &job->address, sizeof(job->address)) < 0 && errno != EINPROGRESS)
		err(1, "connect");
	return fd;
}

int wire_listen(const struct job *job, int flags)
{
	int fd = (int)wire_must(socket(AF_INET, SOCK_STREAM | flags, 0), "socket");

	wire_tune(fd); /* accepted sockets inherit this */
	wire_must(bind(fd, &job->address, sizeof(job->address)), "bind");
	wire_must(listen(fd, 4096), "listen");
	return fd;
}

void wire_watch(int poller, int fd, uint32_t events, uint32_t tag)
{
	struct epoll_event event = { events, { .u32 = tag } };

	wire_must(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

void wire_reset_at_close(int fd)
{
	static const struct linger at_once = { 1, 0 };

	setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

bool wire_send(int fd, const void *data, size_t size)
{
	return send(fd, data, size, 0) == (ssize_t)size;
}

bool wire_receive(int fd, void *data, size_t size)
{
	return recv(fd, data, size, MSG_WAITALL) == (ssize_t)size;
}
