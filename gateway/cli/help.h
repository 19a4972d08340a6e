/* Help text, from the command table. */
#pragma once

#include "gateway/options/command.h"

/* "outgate log show [OPTIONS] [LOG...]", and what an option does. The caller frees each. */
char *help_synopsis(const struct command *command);
char *help_phrase(const struct option_spec *spec);

void help_command(FILE *out, const struct command *command);

/* Lists the commands whose first word is `group`, or with NULL all of them. */
void help_overview(FILE *out, const char *group);

/* Whether a command's name begins with this word and has a second one. */
bool help_in_group(const struct command *command, const char *group);
