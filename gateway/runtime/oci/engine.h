/*
 * What Docker knows of a container and does not tell a runtime. Its daemon cannot be asked, since
 * it holds the container's lock until we return. But it has by then saved two files, in
 * DATA_ROOT/containers/ID/.
 */
#pragma once

#include "base/json.h"

/* Of the IDs that Docker and Podman make up. */
#define ENGINE_ID_SIZE 64

/* What the operator asked of the host: NetworkMode, PortBindings. */
#define ENGINE_HOST_CONFIG "hostconfig.json"
/* Name, NetworkSettings, and a Config into which the image's own settings are merged. */
#define ENGINE_CONFIG "config.v2.json"

/* Reads one of them. If the container is not Docker's, it succeeds and leaves *settings NULL. */
must_check int engine_read(const json_t *spec, const char *id, const char *file, json_t **settings,
			   struct error *err);
