#include "gateway/cli/commands.h"

static const struct command *const candidates[] = {
	&command_run,
	&command_create,
	&command_attach,
	&command_list,
	&command_status,
	&command_wait,
	&command_stop,
	&command_reload,
	&command_oci,
	&command_policy_check,
	&command_policy_explain,
	&command_policy_diff,
	&command_policy_replay,
	&command_policy_suggest,
	&command_policy_import,
	&command_policy_presets,
	&command_log_show,
	&command_log_summary,
	&command_log_report,
	&command_log_export,
	&command_log_verify,
	&command_log_prune,
	&command_doctor,
};

const struct command *command_table[ARRAY_SIZE(candidates) + 1];

/* Lists the commands that are linked in. */
__attribute__((constructor)) static void list_commands(void)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
		if (candidates[i])
			command_table[count++] = candidates[i];
}
