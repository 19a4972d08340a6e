/* The options of every command that starts a task, and what it prints at the end. */
#pragma once

#include "gateway/monitor/task.h"
#include "gateway/options/policy_options.h"

/* Goes with options_policy and options_judge. */
extern const struct option_set options_task;

/* Reads all three sets. args must outlive options, which the caller frees either way. */
must_check int options_load_task(const struct args *args, struct task_options *options,
				 struct error *err);

/* Adds each --label KEY=VALUE to an object. */
must_check int options_load_labels(const struct args *args, json_t *labels, struct error *err);

/* From task_end(), on standard error: what was reached, what was denied and why, and the log. */
void cli_print_outcome(const json_t *outcome, const char *log_path);

/* Whether the task saw a denial, from task_end(). */
bool cli_outcome_has_denial(const json_t *outcome);
bool cli_outcome_is_log_full(const json_t *outcome);
