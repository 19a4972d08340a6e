/*
 * Puts the task's CA wherever a program in the sandbox looks for roots (../trust_store.h). The
 * files are mounted empty, so that the sandbox is set up while the worker makes the CA. The
 * worker then fills them (task_fill_trust_files()).
 */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

/* `variables` is the command's whole environment so far. */
void trust_cover(struct view *view, const char *home, struct strings *variables);
