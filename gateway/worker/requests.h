/* What the worker does at the monitor's request (channel.h), and what it tells the monitor. */
#pragma once

#include <sys/utsname.h>

#include "gateway/shared/channel.h"
#include "gateway/shared/worker_plan.h"
#include "gateway/worker/verdict/proxy_state.h"

struct worker {
	struct proxy proxy;
	struct worker_plan *plan;
	struct log_link link;
	struct log_progress *progress;
	struct utsname node;
	int channel;
	bool started, orphaned;
	bool inspects; /* by its first policy */
	struct event *deadline, *expiry, *settle;
	uint64_t settle_began_ms, settle_moved_ms, settle_sent, checkpointed;
};

/* False once the monitor has gone. */
must_check bool requests_receive(struct worker *worker, struct message *message);
void requests_refuse(struct worker *worker, const char *why);

/* Opens the log, which the monitor signs and hears of. `fd` is taken. */
void requests_open_log(struct worker *worker, int fd);

/* From then on, the event loop answers the monitor. */
void requests_listen(struct worker *worker);
