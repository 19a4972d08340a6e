/* What the monitor holds, for the files that implement task.h. */
#pragma once

#include "gateway/monitor/host_watch.h"
#include "gateway/monitor/log/log_rotation.h"
#include "gateway/monitor/registry.h"
#include "gateway/monitor/supervise_ident.h"
#include "gateway/monitor/task/control.h"
#include "gateway/monitor/task/pod_inbound.h"
#include "gateway/monitor/task/publish.h"
#include "gateway/shared/log/log_progress.h"

struct task {
	struct plan plan;
	struct registration entry;
	struct logfile log;
	struct rotation *rotation;
	struct log_progress *progress;
	time_t started;

	struct event_base *base;
	struct supervisor *worker;
	struct dialler_hold *dialler;
	struct ident_hold *ident;
	struct publisher *publisher; /* NULL without --publish */
	struct pod_inbound *inbound; /* NULL but for a pod */
	struct host_watch *news;
	struct fence_link link;
	struct fence *fence;
	struct control *control;
	json_t *sources; /* sources.h */
	task_exec_fn *begin_exec;
	void *exec_context;
	struct asking *asking;
	struct event *checkpoint, *tick, *deadline, *link_changed;
	int trust_files; /* until the start: see task_fill_trust_files(). It is never read. */
	struct buffer ca; /* its certificate, as PEM */

	enum task_cause cause;
	struct error failure;
};

/* The ranges that the fence must steer to the worker under this judge. The caller frees them. */
must_check struct fence_steer *monitor_steers(const struct judge *judge, size_t *count);

/* If the log's file has been renamed, goes on in a new one now, and not within a second or two. */
void monitor_reopen_log(struct task *task);

/* Sets the timer for --timeout and `limit lifetime`, which count from the task's start. */
void monitor_arm_deadline(struct task *task);

/* Asks the worker, and parses its reply, which must be a JSON object. */
must_check json_t *monitor_ask_json(struct task *task, enum message_type type, struct cursor body,
				    struct error *err);
