/*
 * A token bucket, for `limit rate`. What has to pass whole, such as a head, may run it into debt.
 * Those who find it empty wait in line. While any do, only the timer refills it, and serves them
 * in turn, so a bulk transfer starves no other.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <sys/queue.h>

#define RATE_NONE UINT64_MAX
#define RATE_BYTES_BURST_MS 100

/* Zeroed is not waiting. */
struct rate_waiter {
	TAILQ_ENTRY(rate_waiter) link;
	event_callback_fn wake; /* NULL unless it waits */
	void *context;
};

struct rate {
	int64_t per_second; /* 0 for no limit */
	int64_t level, depth; /* in thousandths */
	uint64_t filled_ms;
	struct event *timer;
	bool serving;
	TAILQ_HEAD(, rate_waiter) waiters;
};

/* Also for a change, which keeps what was spent. The bucket holds `burst_ms` worth. */
void rate_set(struct rate *rate, struct event_base *base, uint64_t per_second, int64_t burst_ms);

/* How much may pass now, or RATE_NONE. */
uint64_t rate_left(struct rate *rate);
void rate_charge(struct rate *rate, uint64_t amount);

/* Calls `wake` once, when something may pass again. */
void rate_wait(struct rate *rate, struct rate_waiter *waiter, event_callback_fn wake,
	       void *context);
void rate_leave(struct rate *rate, struct rate_waiter *waiter);
