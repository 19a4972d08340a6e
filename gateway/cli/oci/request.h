/* The options of one container's task: the wrapper's, and what the container may add to them. */
#pragma once

#include "gateway/options/command.h"
#include "gateway/runtime/oci/build_step.h"
#include "gateway/runtime/oci/spec.h"

/* Zeroed is empty. */
struct request {
	struct task_options options;
	/* What the options borrow. */
	struct args own; /* from /run/outgate/options */
	struct spec_files files;
	char *name;

	json_t *member; /* membership.h */
	bool is_step;
};

void request_free(struct request *request);

/* For a container that asks for a new network namespace. `id` may be NULL. */
must_check int request_load(const struct args *args, json_t *spec, const char *id,
			    enum builder builder, struct request *request, struct error *err);

/* The same, once a build's step or a member of a named network has been given such a one. */
must_check int request_load_wrapped(const struct args *args, json_t *spec, const char *id,
				    enum builder builder, struct request *request,
				    struct error *err);

/* Edits the spec of a container that is to share the task of `owner`, and so needs no request. */
must_check int request_join(const struct args *args, json_t *spec, const char *id,
			    const json_t *owner, struct error *err);

/* What runtime/oci reads in the task's object, beyond the monitor's own members. */
must_check json_t *request_facts(const struct args *args, const struct request *request,
				 const json_t *spec);
