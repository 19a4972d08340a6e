/*
 * A container's configuration (OCI runtime specification, config.md). An image can supply its
 * variables, its annotations and folders to mount, so none of those is ever read for a decision.
 */
#pragma once

#include <limits.h>

#include "base/json.h"
#include "base/memory.h"

#define SPEC_FOLDER "/run/outgate"
/* For a build's step. /dev is a tmpfs, so not even a mount point gets into the layer. */
#define SPEC_STEP_FOLDER "/dev/outgate"
/* No runtime can mount anything here, so a container that asks to starts only if it is fenced. */
#define SPEC_INTERLOCK "/proc/outgate"

/* What the operator mounted at /run/outgate/policy and /run/outgate/options: paths, or NULL. */
struct spec_files {
	char *policy, *options;
};

void spec_files_free(struct spec_files *files);

/* Makes the paths absolute that were relative to the bundle, so that the spec can be moved. */
void spec_anchor(json_t *spec, const char *bundle);

/* The path of the network namespace to join; "" for a new one, and NULL for the host's. */
const char *spec_network_path(const json_t *spec);
void spec_set_new_network(json_t *spec);

/* Removes the hook by which Docker adds its links and its resolver. Says whether there was one. */
bool spec_drop_docker_network(json_t *spec);

/* A mount's, from the root, without "." and repeated or final slashes. The caller frees it. */
must_check char *spec_destination(const json_t *mount);
bool spec_find_mount(const json_t *mounts, const char *destination, size_t *index);

/* What is bound at that place, or NULL. */
const char *spec_mount_source(const json_t *spec, const char *destination);

/* Refuses a container that would have any network namespace but a new one. */
must_check int spec_check_network(const json_t *spec, struct error *err);
/* The part of that which also holds for one that joins a fenced container. */
must_check int spec_check_devices(const json_t *spec, struct error *err);

/* Removes the operator's files and the interlock. Any other mount in /run/outgate is an error. */
must_check int spec_take_files(json_t *spec, struct spec_files *files, struct error *err);

/* Adds the real paths of the root and of each bind mount's source, as the host names them. */
void spec_list_shared(const json_t *spec, struct strings *visible, struct strings *writable);

/* What the container will call itself, or "" if that could be neither looked up nor listed. */
void spec_host_name(const json_t *spec, char name[HOST_NAME_MAX + 1]);
