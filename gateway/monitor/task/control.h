/*
 * The monitor's control socket. A client sends one JSON object and ends its sending. It gets one
 * back, which holds `error` if the request failed:
 *
 *	{"command": "describe"}		task_describe()
 *	{"command": "status"}		task_status()
 *	{"command": "reload", "statements": statements_of(), "add": bool, "labels": {...}}
 *					with "ceilings", a list of the same, for a cluster's pod,
 *					and "source", from sources_of(), if files gave them
 *	{"command": "refresh", "generation", "source", "ceiling_sources": as in sources.h,
 *	 "statements": absent to keep them, "ceilings": [statements_of(), or an old one's index]}
 *	{"command": "pending"}, "approve" and "refuse"	see asking.h
 *	{"command": "exec"}		{}; with it comes a socket (runtime/bwrap/stub/sessions.h)
 *	{"command": "wait"}		{"end": the record}, once that is written
 *	{"command": "stop"}		the same; with "gone": true the cause is container_gone
 *
 * A task outlives an upgrade of the program. So a request has `protocol`, the oldest version that
 * would carry it out in full, and a task refuses one that is newer than its own. `describe` and
 * `stop` stay at version 1 for good, so that any later program can end any task.
 */
#pragma once

#include "gateway/monitor/task.h"

#define CONTROL_PROTOCOL 1
#define CONTROL_REQUEST_MAX (256 << 20)

struct control;

/* Listens in the task's folder (registry.h). */
must_check struct control *control_open(struct task *task, int folder, struct error *err);

/* Gives every client that waits its last reply: the `end` record, or else `failure`. Takes NULL. */
void control_close(struct control *control, json_t *end, const char *failure);
