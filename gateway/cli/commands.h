/* Each command is defined in the file of its name. */
#pragma once

#include "gateway/cli/command.h"

#define DECLARE_COMMAND(name) extern const struct command name __attribute__((weak))

DECLARE_COMMAND(command_run);
DECLARE_COMMAND(command_create);
DECLARE_COMMAND(command_attach);
DECLARE_COMMAND(command_list);
DECLARE_COMMAND(command_status);
DECLARE_COMMAND(command_wait);
DECLARE_COMMAND(command_stop);
DECLARE_COMMAND(command_reload);
DECLARE_COMMAND(command_oci);
DECLARE_COMMAND(command_policy_check);
DECLARE_COMMAND(command_policy_explain);
DECLARE_COMMAND(command_policy_diff);
DECLARE_COMMAND(command_policy_replay);
DECLARE_COMMAND(command_policy_suggest);
DECLARE_COMMAND(command_policy_import);
DECLARE_COMMAND(command_policy_presets);
DECLARE_COMMAND(command_log_show);
DECLARE_COMMAND(command_log_summary);
DECLARE_COMMAND(command_log_report);
DECLARE_COMMAND(command_log_export);
DECLARE_COMMAND(command_log_verify);
DECLARE_COMMAND(command_log_prune);
DECLARE_COMMAND(command_doctor);

/* The CNI plugin: outgate with CNI_COMMAND set and no argument. Returns the exit status. */
int cni_main(void) __attribute__((weak));
