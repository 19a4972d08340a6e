#include "gateway/worker/io/source_ports.h"

#include <sys/param.h>
#include <sys/queue.h>

#include "base/cleanup.h"
#include "base/ip.h"
#include "base/memory.h"
#include "base/units.h"

#define RANGE_DEFAULT 28232
/* Linux's 60 s, and the slack of its timers. */
#define WAIT_SECONDS 68
/* So many are left alone, and a task with fewer never uses a port twice. */
#define WAITING_UNTOUCHED 64

struct wait {
	uint32_t until; /* 0 for none */
	bool refused; /* the kernel has once declined to end it */
};

struct waiting {
	STAILQ_ENTRY(waiting) link;
	struct wait wait;
	uint16_t port;
};

struct queue {
	STAILQ_HEAD(, waiting) items;
	size_t count;
};

static struct queue untried = { STAILQ_HEAD_INITIALIZER(untried.items) };
static struct queue refused = { STAILQ_HEAD_INITIALIZER(refused.items) };
static size_t share = RANGE_DEFAULT / 2, reused_count;
/* A port that is in use again may still be waiting for another destination. */
static struct wait reused[UINT16_MAX + 1];

static uint32_t now_seconds(void)
{
	return (uint32_t)(units_now_ms() / 1000);
}

void ports_init(size_t range_size)
{
	if (range_size)
		share = (range_size + 1) / 2;
}

static size_t untouched(void)
{
	return MIN(WAITING_UNTOUCHED, share / 4);
}

static void add_waiting(uint16_t port, struct wait wait)
{
	struct waiting *waiting = mem_alloc(sizeof(*waiting));
	struct queue *queue = wait.refused ? &refused : &untried;

	*waiting = (struct waiting){ .wait = wait, .port = port };
	STAILQ_INSERT_TAIL(&queue->items, waiting, link);
	queue->count++;
}

static struct waiting take_oldest(struct queue *queue)
{
	auto_free struct waiting *oldest = STAILQ_FIRST(&queue->items);

	STAILQ_REMOVE_HEAD(&queue->items, link);
	queue->count--;
	return *oldest;
}

static void expire(struct queue *queue)
{
	while (queue->count && STAILQ_FIRST(&queue->items)->wait.until <= now_seconds())
		take_oldest(queue);
}

/* A port that the next dials will take back is no hindrance to them. */
bool ports_have_room(size_t open)
{
	expire(&untried);
	expire(&refused);
	return open + refused.count + MIN(untried.count, untouched()) < share;
}

/* A port in TIME-WAIT can be bound only if the old socket and the new one both allow it. */
void ports_expect_wait(int fd)
{
	static const int on = 1;

	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
}

uint16_t ports_take_waiting(void)
{
	struct queue *queue = untried.count > untouched() ? &untried : &refused;
	struct waiting oldest;

	if (!queue->count)
		return 0;
	oldest = take_oldest(queue);
	if (reused[oldest.port].until) {
		add_waiting(oldest.port, (struct wait){ oldest.wait.until, true });
		return 0;
	}
	reused[oldest.port] = oldest.wait;
	reused_count++;
	return oldest.port;
}

void ports_close(int fd, enum port_fate fate)
{
	union ip_socket local = { 0 };
	socklen_t size = sizeof(local);
	uint16_t port = 0;

	if ((fate == PORT_WAITS || reused_count) && getsockname(fd, &local.any, &size) == 0)
		ip_from_socket(&local, &port);
	close(fd);
	ports_release(port, fate);
}

void ports_release(uint16_t port, enum port_fate fate)
{
	struct wait wait = reused[port];

	if (!port)
		return;
	if (wait.until) {
		reused[port] = (struct wait){ 0 };
		reused_count--;
	}
	if (fate == PORT_WAITS)
		wait.until = now_seconds() + WAIT_SECONDS;
	wait.refused |= fate == PORT_REFUSED;
	if (wait.until)
		add_waiting(port, wait);
}
