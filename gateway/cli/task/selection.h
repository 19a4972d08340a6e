/* Which tasks a command is for: the one that it names, those with some labels, or all. */
#pragma once

#include "gateway/options/command.h"

/* --label, --all */
extern const struct option_set options_selection;

/* Whether a task, as task_describe() or sources_read() has it, has each --label. */
bool selection_matches(const struct args *args, const json_t *task);

/* Refuses both a NAME and a selection, and neither. */
must_check int selection_check(const struct args *args, struct error *err);
