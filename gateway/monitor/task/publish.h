/*
 * --publish. The monitor only sets it up, and never meets a client:
 *
 *	publish_open()	listens, in whichever network namespace the caller is
 *	publish_fork()	starts the inward diallers (shared/inbound_ways.h)
 *	publish_start()	puts them in their namespaces, and gives the worker the listeners
 *
 * A task that publishes nothing has a NULL publisher, which each function takes.
 */
#pragma once

#include "gateway/monitor/plan.h"

#define PUBLISH_MAX 32

struct publisher;

/* Also adds the implied `inbound` statements to the policy. Free *publisher either way. */
must_check int publish_open(struct publisher **publisher, struct task_options *options,
			    struct error *err);

/* As supervise_dialler_start(). */
must_check int publish_fork(struct publisher *publisher, struct plan *plan,
			    void (*failed)(void *context, const char *why), void *context,
			    struct error *err);

/* Once the worker has logged `start`. The caller is in the fence's namespace. */
must_check int publish_start(struct task *task, struct error *err);

/* Whether an attached namespace lives only because our dialler is in it. */
bool publish_is_abandoned(struct publisher *publisher);

/* [{"address", "host_port", "port"}, ...], or NULL. */
must_check json_t *publish_describe(const struct publisher *publisher);

/* For a policy that replaces the task's: the implied statements last as long as the listeners. */
void publish_add_statements(const struct publisher *publisher, json_t *statements);

/* Adds a warning for each published port that these rules close. */
void publish_list_closed(const struct publisher *publisher, const struct judge *judge,
			 struct strings *warnings);

void publish_free(struct publisher *publisher);
