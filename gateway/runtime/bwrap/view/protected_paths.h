/*
 * Keeps the workload from what steers the host. A guard holds for a path as the host will read it
 * later: every folder and symbolic link on the way that the workload could replace is pinned.
 */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

/* A mount needs something to stand on. What to leave, empty, on the host for a missing path. */
enum guard_missing {
	GUARD_IGNORE,
	GUARD_MAKE_FILE,
	GUARD_MAKE_FOLDER,
};

/* Both take an absolute path, and do nothing for one that is out of the workload's reach. */
must_check int guard_lock(struct view *view, const char *path, enum guard_missing missing,
			  struct error *err);
must_check int guard_hide(struct view *view, const char *path, struct error *err);
