/* libevent's timeouts, in milliseconds. */
#pragma once

#include <event2/event.h>

/* Adds the event with this timeout, or moves the timeout that it has. */
static inline void dns_timer_set(struct event *event, unsigned int milliseconds)
{
	struct timeval delay = { milliseconds / 1000, milliseconds % 1000 * 1000L };

	event_add(event, &delay);
}

/* Runs the event's callback soon, but never inside the caller. */
static inline void dns_timer_fire(struct event *event)
{
	event_active(event, EV_TIMEOUT, 0);
}
