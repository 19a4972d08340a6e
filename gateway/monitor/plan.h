/*
 * What the monitor gathers from options and files, before it starts anything. The worker is sent
 * its part (shared/worker_plan.h), which never holds the signing key.
 */
#pragma once

#include "dns/resolver/resolver.h"
#include "dns/server/standin.h"
#include "gateway/monitor/secret_sources.h"
#include "gateway/monitor/task.h"
#include "gateway/shared/worker_plan.h"

struct supervisor;

struct plan {
	struct task_options *options;
	char name[TASK_NAME_MAX + 1];
	char id[17];
	struct ip_range pool;
	union ip_socket servers[RESOLVER_SERVERS_MAX]; /* from --resolver */
	size_t server_count;

	struct secrets secrets;
	struct secret_sources *sources; /* the task frees them, as its network ends */
	struct upstream_proxy_plan upstream_proxy;

	/* What the task's CA may sign for. With none there is no CA. */
	struct pattern *inspectable;
	size_t inspectable_count;
	const char *usual_roots; /* the path of the machine's bundle, or NULL */
	struct buffer extra_roots;

	uint64_t started_ms;
};

/* The plan must be freed either way. */
must_check int plan_make(struct plan *plan, struct task_options *options, struct error *err);

/* Whether a worker with this plan has the secrets and the CA that a policy needs. */
must_check int plan_check_policy(const struct plan *plan, const struct judge *judge,
				 struct error *err);

/* When --timeout or `limit lifetime` runs out, and which; TASK_RUNNING if neither is set. */
enum task_cause plan_deadline(const struct plan *plan, const struct judge *judge,
			      struct timeval *left);
/* Which of them has run out, or TASK_RUNNING. */
enum task_cause plan_overdue(const struct plan *plan, const struct judge *judge);

/* MESSAGE_PLAN. `fds` are in the order of enum worker_fd, and stay the caller's. */
void plan_send(const struct plan *plan, struct supervisor *worker, const int *fds, size_t count);

/* For the monitor, once the worker has them. */
void plan_forget_secrets(struct plan *plan);
void plan_free(struct plan *plan);

/* Appends the machine's roots and those of --upstream-ca. */
must_check int plan_add_roots(const struct plan *plan, struct buffer *pem, struct error *err);
