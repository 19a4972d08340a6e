/*
 * All that the worker starts with. It is a fresh exec of this program, with no environment and no
 * argument but its name, and gets the plan as MESSAGE_PLAN, the first on its channel.
 */
#pragma once

#include <limits.h>
#include <sys/time.h>

#include "base/json.h"
#include "gateway/shared/pod.h"
#include "gateway/shared/secret.h"
#include "gateway/shared/task_cause.h"
#include "gateway/shared/upstream_proxy_url.h"
#include "policy/judge.h"

#define WORKER_NAME "outgate-worker"
#define WORKER_CHANNEL 3
#define HOSTS_SIZE_MAX (256 << 10)

/* The descriptors that come with the plan. The last two come only if the log is a regular file. */
enum worker_fd {
	WORKER_FD_DIALLER,
	WORKER_FD_IDENT,
	WORKER_FD_LOG,
	WORKER_FD_PROGRESS,
	WORKER_FD_HOSTS, /* to read; a mere filler unless the settings say `has_hosts` */
	WORKER_FD_TAIL,
	WORKER_FD_ANSWERS,
	WORKER_FD_COUNT,
};

struct task_clock {
	uint64_t started_ms;
	uint64_t timeout_ms; /* 0 for none */
};

/* The part that is sent as it is, so it holds no pointer. */
struct worker_settings {
	char name[TASK_NAME_MAX + 1];
	char id[17];
	char host_name[HOST_NAME_MAX + 1];
	bool has_hosts;
	pid_t monitor;
	struct ip_range pool;
	struct task_clock clock;
	size_t port_count; /* in the host's range of source ports; 0 if that is not known */
	uint64_t ask_timeout_ms;
	struct search_list search;
	bool is_signed, is_chained, is_pod;
};

struct worker_plan {
	struct worker_settings settings;
	struct judge judge;
	json_t *about; /* labels, command and container, for `start` */
	struct secrets secrets;
	struct upstream_proxy_plan upstream_proxy;

	/* What the task's CA may sign for. With none there is no CA. */
	struct pattern *inspectable;
	size_t inspectable_count;
	struct buffer extra_roots;
	struct strings bundle_paths;
};

/* The message holds secrets, so it must be wiped. */
void worker_plan_write(const struct worker_plan *plan, struct buffer *message);
/* What it reads lasts as long as the process. */
must_check int worker_plan_read(struct cursor message, struct worker_plan *plan, struct error *err);

/* When --timeout or `limit lifetime` runs out, and which; TASK_RUNNING if neither is set. */
enum task_cause task_clock_deadline(const struct task_clock *clock, const struct judge *judge,
				    struct timeval *left);
/* Which of them has run out, or TASK_RUNNING. */
enum task_cause task_clock_overdue(const struct task_clock *clock, const struct judge *judge);

/* What main() calls in a program that is named WORKER_NAME. */
__attribute__((noreturn)) void worker_main(void);
