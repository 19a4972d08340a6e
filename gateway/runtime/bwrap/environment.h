/* The workload's environment, as a list of NAME=VALUE in which the last of a name holds. */
#pragma once

#include "base/memory.h"

/* PATH, HOME, TERM and the locale. */
void environment_add_basics(struct strings *variables, const char *home);

/* Each --env NAME[=VALUE]. One whose name is among `secrets` is an error. */
must_check int environment_add_given(struct strings *variables, const struct strings *given,
				     const struct strings *secrets, struct error *err);

/* The machine's name, which is also the sandbox's, in full and without its domain. */
void environment_host_names(struct strings *names);

/* Adds those names to the NO_PROXY and no_proxy among the variables. */
void environment_keep_host_inside(struct strings *variables);
