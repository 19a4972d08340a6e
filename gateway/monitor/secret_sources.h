/*
 * Where secrets come from: a variable, a file or a command. Each gives its first value before the
 * task starts. Later values go straight to the worker, and the monitor keeps none. While a source
 * fails, the worker goes on with the last value that it was sent.
 */
#pragma once

#include "gateway/monitor/task.h"
#include "gateway/shared/secret.h"

#define SECRET_COMMAND_TIMEOUT_MS 15000
#define SECRET_REFRESH_DEFAULT_MS (5 * 60 * 1000)

struct secret_sources;
struct supervisor;

/*
 * Forks for the commands (host_program_open()), and adds every secret. Free it either way. A
 * command that fails gets a worthless value, so that the task comes as far as a log to say so in.
 */
must_check int secret_sources_read(struct secret_sources **sources, struct task_options *options,
				   struct secrets *secrets, struct error *err);

/*
 * Adds the names of the variables that may hold these secrets, as --secret or --secret-command has
 * them. Without a policy, AWS's three count only where the keys are to be read from them.
 */
void secret_sources_list_variables(const struct strings *given, const struct policy *policy,
				   struct strings *names);

/* Wipes those from our own environment. */
void secret_sources_forget_variables(const struct strings *given, const struct policy *policy);

/*
 * Once the log has begun: follows the files, and runs the commands again. If a command gave no
 * first value, logs that and fails, and the task must end.
 */
must_check int secret_sources_watch(struct secret_sources *sources, struct event_base *base,
				    struct supervisor *worker, struct error *err);

/* For each secret whose source is failing, by name: why. */
must_check json_t *secret_sources_faults(const struct secret_sources *sources);

/* Kills a command that is running. Before the event base is freed. Takes NULL. */
void secret_sources_free(struct secret_sources *sources);
