/*
 * The runtime's part towards other plugins (CNI specification, section 3): finds the cluster's list
 * and runs it. A list is an object with "name", a "cniVersion" that we speak, and "plugins".
 */
#pragma once

#include "gateway/runtime/cni/request.h"

/* All is borrowed. What an operation does not need may be NULL. */
struct plugin_call {
	const json_t *list;
	const char *container_id, *netns, *interface, *args, *path;
	const json_t *capabilities; /* the runtime's "runtimeConfig" */
};

/* The first in the folder, as containerd chooses it, but for those that hold outgate itself. */
must_check json_t *plugin_list_load(const char *folder, struct error *err);

/* Whether each plugin has a program in `path`. */
must_check int plugin_list_find_programs(const struct plugin_call *call, struct error *err);

/* Sets *result to that of the last plugin that succeeded, even if a later one fails. */
must_check int plugin_list_add(const struct plugin_call *call, json_t **result, struct error *err);

/* Runs every plugin, last first, and reports a failure only then. `result` may be NULL. */
must_check int plugin_list_del(const struct plugin_call *call, const json_t *result,
			       struct error *err);

/* These succeed for a list whose version lacks the operation. */
must_check int plugin_list_check(const struct plugin_call *call, const json_t *result,
				 struct error *err);
must_check int plugin_list_status(const struct plugin_call *call, struct error *err);
