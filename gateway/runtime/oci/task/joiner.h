/*
 * A container that joins the network namespace of a fenced one, its owner: a member of a Podman
 * pod, or one with `--network container:NAME`. It is behind the owner's fence, so it shares that
 * task, with its policy, placeholders and CA. Its note (container.h) is a copy of the owner's.
 */
#pragma once

#include "gateway/monitor/task.h"
#include "gateway/runtime/oci/spec.h"

/* The note of the container whose network the spec asks for. NULL if that is no fenced one's. */
must_check json_t *joiner_find_owner(const json_t *spec);

/*
 * Refuses a joiner whose own terms would go unheeded: the wrapper's options, as the owner's note
 * has them in `wrapper`, or files of its own. Replaces `files` with the owner's.
 */
must_check int joiner_take_terms(const json_t *owner, const json_t *wrapper,
				 struct spec_files *files, struct error *err);

/* Edits the spec and writes the note. `id` is NULL under a hook. `options` are the joiner's. */
must_check int joiner_admit(const json_t *owner, json_t *spec, const char *id,
			    const struct task_options *options, struct error *err);

/* A folder for the edited spec, in the owner's task's folder. The caller frees it. */
must_check char *joiner_make_bundle(const json_t *owner, const char *id, struct error *err);
