#include "gateway/worker/io/rate.h"

#include <sys/param.h>

#include "base/memory.h"
#include "base/units.h"

#define UNIT 1000
/* These two keep the arithmetic within 63 bits. */
#define PER_SECOND_MAX (UINT64_C(1) << 40)
#define ELAPSED_MAX_MS 1000000

static const struct timeval tick = { 0, 10000 };

static void refill(struct rate *rate)
{
	uint64_t now = units_now_ms();
	int64_t elapsed = (int64_t)MIN(now - rate->filled_ms, ELAPSED_MAX_MS);

	rate->level = MIN(rate->level + elapsed * rate->per_second, rate->depth);
	rate->filled_ms = now;
}

/* Whoever waits again goes to the back, and has found the bucket empty, which ends the round. */
static void on_tick(evutil_socket_t fd, short what, void *context)
{
	struct rate *rate = context;
	struct rate_waiter *first;
	event_callback_fn wake;

	refill(rate);
	rate->serving = true;
	while ((first = TAILQ_FIRST(&rate->waiters)) && (wake = first->wake) && rate_left(rate)) {
		rate_leave(rate, first);
		wake(-1, 0, first->context);
	}
	rate->serving = false;
	if (first)
		evtimer_add(rate->timer, &tick);
}

void rate_set(struct rate *rate, struct event_base *base, uint64_t per_second, int64_t burst_ms)
{
	bool was_limited = rate->per_second;

	rate->per_second = per_second == RATE_NONE ? 0 : (int64_t)MIN(per_second, PER_SECOND_MAX);
	rate->depth = MAX(rate->per_second * burst_ms, UNIT);
	rate->level = was_limited ? MIN(rate->level, rate->depth) : rate->depth;
	if (rate->timer || !rate->per_second)
		return;
	rate->timer = mem_check(evtimer_new(base, on_tick, rate));
	TAILQ_INIT(&rate->waiters);
}

uint64_t rate_left(struct rate *rate)
{
	if (!rate->per_second)
		return RATE_NONE;
	if (!rate->serving && TAILQ_EMPTY(&rate->waiters))
		refill(rate);
	return (uint64_t)MAX(rate->level, 0) / UNIT;
}

void rate_charge(struct rate *rate, uint64_t amount)
{
	/* This refills first, or else the idle time before a charge would pay for it afterwards. */
	if (rate_left(rate) != RATE_NONE)
		rate->level -= (int64_t)amount * UNIT;
}

void rate_wait(struct rate *rate, struct rate_waiter *waiter, event_callback_fn wake, void *context)
{
	if (waiter->wake)
		return;
	*waiter = (struct rate_waiter){ .wake = wake, .context = context };
	TAILQ_INSERT_TAIL(&rate->waiters, waiter, link);
	if (!evtimer_pending(rate->timer, NULL))
		evtimer_add(rate->timer, &tick);
}

void rate_leave(struct rate *rate, struct rate_waiter *waiter)
{
	if (waiter->wake)
		TAILQ_REMOVE(&rate->waiters, waiter, link);
	waiter->wake = NULL;
}
