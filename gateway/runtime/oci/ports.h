/*
 * An engine's -p. The engine would forward the port over a link of its own, which a fenced
 * container may not have. So the task publishes the port instead, or the container does not start.
 */
#pragma once

#include "base/json.h"
#include "base/memory.h"

/* Podman tells a runtime nothing of -p. */
#define PORTS_PODMAN_CURE                                                                  \
	"in place of Podman's -p 8080:80, put the line `--publish 8080:80` in a file and " \
	"add -v FILE:/run/outgate/options:ro"

/* Adds a value of --publish for each -p of a container of Docker's. `id` may be NULL. */
must_check int ports_load(const json_t *spec, const char *id, struct strings *published,
			  struct error *err);
