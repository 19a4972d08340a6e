/* Registers the wrapper with a container engine, as one of its runtimes. */
#pragma once

#include "base/memory.h"

/*
 * Writes a script that runs `command` with its own arguments added, and names that script in the
 * configuration of `engine`, docker or podman; buildkit gets only the script. Adds the files that
 * it wrote to `written`, the script first.
 */
must_check int install_runtime(const char *engine, const char *name, const struct strings *command,
			       struct strings *written, struct error *err);

/* Adds the scripts that this user has installed. */
void install_list_wrappers(struct strings *paths);

/* The absolute path of a program, found as a shell would. The caller frees it. */
must_check char *install_find_program(const char *name, struct error *err);
