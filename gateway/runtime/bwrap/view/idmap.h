/* Id-mapped mounts, which let a workload under root write a folder without being its owner. */
#pragma once

#include "gateway/runtime/bwrap/view/account.h"

/* The mapping used last, since making one costs a process. Starts as IDMAP_NONE. */
struct idmap {
	int userns;
	uid_t uid;
	gid_t gid;
};

#define IDMAP_NONE           \
	{                    \
		.userns = -1 \
	}

/*
 * In a detached tree of mounts, makes the owner and group of its top appear as the account. Returns
 * -1 and sets errno on failure. /proc must be that of the caller's PID namespace.
 */
must_check int idmap_apply(struct idmap *idmap, int tree, const struct account *account);
void idmap_free(struct idmap *idmap);
