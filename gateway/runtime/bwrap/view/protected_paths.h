/*
 * Keeps the workload from what steers the host. A guard holds for a path as the host will read it
 * later: every folder and symbolic link on the way that the workload could replace is pinned.
 */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

/* A mount needs something to stand on. What to leave, empty, on the host for a missing path. */
enum protect_missing {
	PROTECT_IGNORE,
	PROTECT_MAKE_FILE,
	PROTECT_MAKE_FOLDER,
};

/* Both take an absolute path, and do nothing for one that is out of the workload's reach. */
must_check int protect_lock(struct view *view, const char *path, enum protect_missing missing,
			    struct error *err);
must_check int protect_hide(struct view *view, const char *path, struct error *err);
