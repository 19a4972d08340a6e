/*
 * A RUN step of Buildah, which is `podman build`, or of BuildKit. Whoever wrote the Dockerfile
 * chose its mounts and its network, so it differs from another container in three ways:
 *
 *   - It can bring no policy and no options.
 *   - It gets a new network namespace whichever it asks for, as BuildKit's default is the host's.
 *   - What it writes is kept in a layer, so outgate's files stay out of its root (spec_fit.h).
 */
#pragma once

#include "gateway/monitor/task.h"

enum builder {
	BUILDER_NONE,
	BUILDER_BUILDAH,
	BUILDER_BUILDKIT,
};

/* By the ID and the bundle's path, which the builder makes up and no Dockerfile can affect. */
enum builder build_step_builder(const char *id, const char *bundle);

/* Gives the step a new namespace. Returns false if it asked for no network, and so is to have none.
 */
bool build_step_take_network(json_t *spec);

/* Whether the builder's command line asks that of every step. Only for advice. */
bool build_step_all_are_offline(enum builder builder);

/* For a step that is to have no network. Its attempts are still logged. */
must_check int build_step_deny_all(struct task_options *options, struct error *err);

/* Adds the label `build` unless it is set, and says in options->container which step this is. */
void build_step_describe(enum builder builder, const json_t *spec, struct task_options *options);
