#include "gateway/cli/commands.h"

const struct command *const command_table[] = {
	&command_run,	       &command_exec,	       &command_held_show,
	&command_held_apply,   &command_held_drop,     &command_create,
	&command_attach,       &command_list,	       &command_status,
	&command_wait,	       &command_stop,	       &command_reload,
	&command_refresh,      &command_pending,       &command_approve,
	&command_refuse,       &command_watch,	       &command_oci,
	&command_agent,	       &command_policy_check,  &command_policy_explain,
	&command_policy_diff,  &command_policy_replay, &command_policy_suggest,
	&command_policy_usage, &command_policy_import, &command_policy_presets,
	&command_log_show,     &command_log_summary,   &command_log_report,
	&command_log_export,   &command_log_metrics,   &command_log_verify,
	&command_log_prune,    &command_doctor,	       NULL,
};
