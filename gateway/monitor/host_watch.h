/* Tells the worker what it cannot see for itself: resolv.conf, the hosts file, the host's
 * addresses. */
#pragma once

#include "gateway/monitor/supervise.h"
#include "gateway/monitor/supervise_dialler.h"

struct host_watch;

/* Sends all three now, and each again when it changes. Must be called in the host's namespace. */
must_check struct host_watch *host_watch_start(struct event_base *base, struct supervisor *worker,
					       struct dialler_hold *dialler,
					       const struct plan *plan, struct error *err);
/* To be called each second, for what sends no news of its own. */
void host_watch_tick(struct host_watch *news);
/* Takes NULL. */
void host_watch_free(struct host_watch *news);
