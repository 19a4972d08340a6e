/* Carries out a view. */
#pragma once

#include "gateway/runtime/bwrap/view/account.h"
#include "gateway/runtime/bwrap/view/view.h"

#define MOUNTS_STAGE "/tmp"
#define MOUNTS_ROOT MOUNTS_STAGE "/root"

/*
 * Builds the sandbox's tree at MOUNTS_ROOT, for bubblewrap to make the root. The caller is the
 * first process of new mount and PID namespaces, and is privileged in them. Each late file that it
 * makes goes to the socket `monitor`, open for writing, in a packet with its tag.
 */
must_check int mounts_build(struct view *view, const struct account *account, int monitor,
			    struct error *err);
