/* The far end of the tunnels. It serves a bulk transfer to its end, with nothing else meanwhile. */
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>

#include "base/cleanup.h"
#include "tests/bench/load/load.h"

static struct client {
	size_t echoed;
	uint8_t purpose;
	bool watched;
} clients[CONNECTIONS_MAX];

static void serve_blocks(int fd, enum purpose purpose)
{
	char byte = 0;

	fcntl(fd, F_SETFL, 0);
	while (purpose == PURPOSE_DOWNLOAD ? wire_receive(fd, &byte, 1) && block_send(fd)
					   : block_receive(fd) && wire_send(fd, &byte, 1))
		continue;
}

/* Returns whether there is more to do. */
static bool echo(int fd, struct client *client)
{
	uint8_t data[HELLO_SIZE];
	ssize_t got = recv(fd, data, sizeof(data), 0);
	size_t before = client->echoed;
	bool last;

	if (got == 0)
		wire_reset_at_close(fd);
	if (got <= 0)
		return got < 0 && errno == EAGAIN;
	client->echoed += (size_t)got;
	if (before <= HELLO_PURPOSE && client->echoed > HELLO_PURPOSE)
		client->purpose = data[HELLO_PURPOSE - before];
	if (!wire_send(fd, data, (size_t)got))
		return false;
	last = client->echoed >= HELLO_SIZE && client->purpose != PURPOSE_ECHO;
	if (last && client->purpose != PURPOSE_CLOSE)
		serve_blocks(fd, client->purpose);
	return !last;
}

static void serve(int poller, int fd)
{
	struct client *client = &clients[fd];

	if (!echo(fd, client)) {
		*client = (struct client){ 0 };
		close(fd);
	} else if (!client->watched) {
		client->watched = true;
		wire_watch(poller, fd, EPOLLIN, (uint32_t)fd);
	}
}

void origin_serve(const struct job *job)
{
	int poller = (int)wire_must(epoll_create1(0), "epoll_create1");
	int listener = wire_listen(job, SOCK_NONBLOCK);

	block_init();
	wire_watch(poller, listener, EPOLLIN, (uint32_t)listener);
	for (;;) {
		struct epoll_event events[64];
		int count = epoll_wait(poller, events, ARRAY_SIZE(events), -1);

		for (int i = 0; i < count; i++) {
			int fd = (int)events[i].data.u32;

			if (fd == listener)
				fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
			if (fd >= CONNECTIONS_MAX)
				errx(1, "more than %d connections", CONNECTIONS_MAX);
			if (fd >= 0)
				serve(poller, fd);
		}
	}
}
