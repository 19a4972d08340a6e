/* What the processes above the wrapper tell of a container, and its spec does not. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* 0 if it is not known. */
pid_t caller_parent_of(pid_t pid);

/* The first value of an option in a process's command line, or NULL. The caller frees it. */
must_check char *caller_option(pid_t pid, const char *short_form, const char *long_form);
