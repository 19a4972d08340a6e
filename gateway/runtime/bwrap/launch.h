/* The child that becomes bubblewrap. */
#pragma once

#include "gateway/runtime/bwrap/cpus.h"
#include "gateway/runtime/bwrap/signals.h"
#include "gateway/runtime/bwrap/streams.h"
#include "gateway/runtime/bwrap/view/account.h"
#include "gateway/runtime/bwrap/view/view.h"

struct launch {
	struct account account;
	struct view view;
	struct signals signals;
	struct cpus cpus;
	struct stream_pipes pipes;
	struct cgroup *cgroup; /* or NULL */
	struct strings environment;
	const struct strings *command;
	uint64_t pids; /* 0 for no limit */
	int bubblewrap;
	int netns;
	int late_files; /* from launch_start(): the socket of mounts.h, which ends with the mounts
			 */
};

/* Opens the first bwrap on PATH that no workload of this view could have put there. */
must_check int launch_find_bubblewrap(const struct view *view, struct error *err);

/* Returns the child's PID, and the monitor's end of the socket that stub.h describes. */
must_check pid_t launch_start(struct launch *launch, int *channel, struct error *err);
