/*
 * A container's configuration (OCI runtime specification, config.md). An image can supply its
 * variables, its annotations and folders to mount, so none of those is ever read for a decision.
 */
#pragma once

#include <limits.h>

#include "base/json.h"
#include "base/memory.h"

#define SPEC_FOLDER "/run/outgate"
#define SPEC_CA_BUNDLE SPEC_FOLDER "/ca-bundle.pem"

/* What the operator mounted at /run/outgate/policy and /run/outgate/options: paths, or NULL. */
struct spec_files {
	char *policy, *options;
};

void spec_files_free(struct spec_files *files);

/* Makes the paths absolute that were relative to the bundle, so that the spec can be moved. */
void spec_anchor(json_t *spec, const char *bundle);

/* Refuses a container that would have any network namespace but a new one. */
must_check int spec_check_network(const json_t *spec, struct error *err);

/* Removes the operator's files from the mounts. Any other mount in /run/outgate is an error. */
must_check int spec_take_files(json_t *spec, struct spec_files *files, struct error *err);

/* Adds the real paths of the root and of each bind mount's source, as the host names them. */
void spec_list_shared(const json_t *spec, struct strings *visible, struct strings *writable);

/* What the container will call itself, or "" if that could be neither looked up nor listed. */
void spec_host_name(const json_t *spec, char name[HOST_NAME_MAX + 1]);

/* The variables for a container, from the object of spawn_prepare(). */
must_check json_t *spec_environment(const json_t *task);

/* Sets each variable of an object in a `process`. */
must_check int spec_set_environment(json_t *process, json_t *variables, struct error *err);

/* Adds the task's variables, resolver and roots, and `hook` as the last createRuntime hook. */
must_check int spec_fit(json_t *spec, const json_t *task, const struct strings *hook,
			struct error *err);
