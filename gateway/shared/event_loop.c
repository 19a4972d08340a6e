#include "gateway/shared/event_loop.h"

#include <stdbool.h>

#include "base/cleanup.h"
#include "base/memory.h"

/* libevent exits the process if it cannot open the three that a loop takes. */
static bool has_descriptors(void)
{
	auto_close int one = dup(0), two = dup(0), three = dup(0);

	return one >= 0 && two >= 0 && three >= 0;
}

struct event_base *loop_new(struct error *err)
{
	struct event_config *config = mem_check(event_config_new());
	struct event_base *base;

	/* The change list makes one system call of a turn's changes to a descriptor. */
	event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
					      EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
	event_config_avoid_method(config, "poll");
	event_config_avoid_method(config, "select");
	base = has_descriptors() ? event_base_new_with_config(config) : NULL;
	if (!base)
		error_errno(err, "cannot start an event loop");
	event_config_free(config);
	return base;
}
