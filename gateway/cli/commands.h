/* Each command is defined in the file of its name. */
#pragma once

#include "gateway/options/command.h"

extern const struct command command_run;
extern const struct command command_held_show;
extern const struct command command_held_apply;
extern const struct command command_held_drop;
extern const struct command command_create;
extern const struct command command_attach;
extern const struct command command_list;
extern const struct command command_status;
extern const struct command command_wait;
extern const struct command command_stop;
extern const struct command command_reload;
extern const struct command command_refresh;
extern const struct command command_exec;
extern const struct command command_pending;
extern const struct command command_approve;
extern const struct command command_refuse;
extern const struct command command_watch;
extern const struct command command_oci;
extern const struct command command_agent;
extern const struct command command_policy_check;
extern const struct command command_policy_explain;
extern const struct command command_policy_diff;
extern const struct command command_policy_replay;
extern const struct command command_policy_suggest;
extern const struct command command_policy_usage;
extern const struct command command_policy_import;
extern const struct command command_policy_presets;
extern const struct command command_log_show;
extern const struct command command_log_summary;
extern const struct command command_log_report;
extern const struct command command_log_export;
extern const struct command command_log_metrics;
extern const struct command command_log_verify;
extern const struct command command_log_prune;
extern const struct command command_doctor;
