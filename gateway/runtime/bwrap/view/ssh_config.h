/*
 * ssh refuses an included configuration file unless root or its user owns it, and in the sandbox
 * root's files seem to be nobody's. So the workload gets copies of its own.
 */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

void ssh_config_add(struct view *view, const char *home);
