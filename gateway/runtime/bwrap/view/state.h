/*
 * --state: folders that last between the runs of one project under one profile. They lie in a
 * store of outgate's, where no program of the host looks for its settings, and which no task sees.
 */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

struct state_request {
	const char *profile; /* may be NULL */
	const struct strings *variables;
	const struct strings *seeds; /* "VARIABLE/FILE LINE": what a missing file begins with */
};

/*
 * Makes the folders, plans their mounts, and adds the variables that name them. If there are any,
 * `*folder` is the one that holds them, for the caller to free.
 */
must_check int state_add(struct view *view, const struct state_request *request,
			 struct strings *environment, char **folder, struct error *err);

/* For every task, with state or without. */
must_check int state_hide_store(struct view *view, struct error *err);
