/* Gives a container what its task supplies: variables, files, and the hook that fences it. */
#pragma once

#include "gateway/runtime/oci/spec.h"

/*
 * The variables for a container, from the object of spawn_prepare(). One that is to be unset is
 * null. These members of the object, if true, bear on them and on spec_fit():
 *
 *	has_peers	no proxy, through which clients would also ask for names yet to come
 *	is_step		a build's step, whose own stores of roots stay uncovered
 */
must_check json_t *spec_environment(const json_t *task);

/* Sets each variable of an object in a `process`. */
must_check int spec_set_environment(json_t *process, json_t *variables, struct error *err);

/* Adds the task's variables and files, and `hook`, unless NULL, as the last createRuntime hook. */
must_check int spec_fit(json_t *spec, const json_t *task, const struct strings *hook,
			struct error *err);
