/*
 * New tunnels, several at a time. One counts when its own hello has come back, and then the
 * origin's close. The origin closes first so that no side runs out of ports.
 */
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "tests/bench/load/load.h"

struct attempt {
	int fd;
	bool asking; /* the proxy has yet to grant it */
	bool sent; /* the request, or else the hello */
	size_t size;
	uint8_t hello[HELLO_SIZE];
	char reply[HELLO_SIZE + 1];
};

static void speak(struct attempt *attempt)
{
	attempt->sent = attempt->asking
				? wire_send(attempt->fd, tunnel_request, strlen(tunnel_request))
				: wire_send(attempt->fd, attempt->hello, HELLO_SIZE);
	attempt->size = 0;
	if (!attempt->sent && errno != EAGAIN)
		err(1, "a tunnel did not open");
}

static bool begin(struct meter *meter, int poller, struct attempt *attempts, uint32_t index)
{
	struct attempt *attempt = &attempts[index];

	if (!meter_next(meter))
		return false;
	attempt->fd = wire_connect(meter->job, SOCK_STREAM | SOCK_NONBLOCK);
	attempt->asking = meter->job->proxy;
	tunnel_hello(attempt->hello, PURPOSE_CLOSE, meter->started);
	speak(attempt); /* over a veth, the handshake is mostly done by now */
	wire_watch(poller, attempt->fd,
		   EPOLLIN | EPOLLRDHUP | EPOLLET | (attempt->sent ? 0 : EPOLLOUT), index);
	return true;
}

/* Returns whether the tunnel has ended. One read takes all that has arrived. */
static bool advance(struct attempt *attempt, uint32_t events)
{
	ssize_t got;

	if (!attempt->sent) {
		speak(attempt);
		return false;
	}
	got = recv(attempt->fd, attempt->reply + attempt->size,
		   sizeof(attempt->reply) - attempt->size, 0);
	if (got < 0 && errno == EAGAIN)
		return false;
	attempt->size += (size_t)wire_must(got, "a tunnel broke");
	if (attempt->asking && tunnel_granted(attempt->reply, attempt->size)) {
		attempt->asking = false;
		speak(attempt);
	}
	if (got && !(events & EPOLLRDHUP))
		return false;
	if (attempt->size != HELLO_SIZE || memcmp(attempt->reply, attempt->hello, HELLO_SIZE) != 0)
		errx(1, "a tunnel closed after %zu bytes that are not its hello", attempt->size);
	close(attempt->fd);
	return true;
}

void churn_run(const struct job *job)
{
	auto_free struct attempt *attempts = mem_alloc(job->parallel * sizeof(*attempts));
	int poller = (int)wire_must(epoll_create1(0), "epoll_create1");
	unsigned int open = 0;
	struct meter meter;

	tunnel_hello(attempts->hello, PURPOSE_CLOSE, 0); /* OpenSSL starts before the clock does */
	meter = meter_start(job);
	while (open < job->parallel && begin(&meter, poller, attempts, open))
		open++;
	while (open) {
		struct epoll_event events[64];
		int count = epoll_wait(poller, events, ARRAY_SIZE(events), PATIENCE_S * 1000);

		if (count <= 0)
			errx(1, "%u tunnels stalled", open);
		for (int i = 0; i < count; i++) {
			uint32_t index = events[i].data.u32;

			if (advance(&attempts[index], events[i].events) &&
			    !begin(&meter, poller, attempts, index))
				open--;
		}
	}
	meter_report(&meter);
}
