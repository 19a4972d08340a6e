/*
 * The workload's versions of held paths, and what shows at those paths in the sandbox:
 *
 *	it has one		that, mounted on the host's file or on a placeholder
 *	it has none		a ghost if the host has a file there, and otherwise nothing
 *
 * Changes are made in the store, through the descriptors here, and never by way of the held path.
 * So it does not matter to the host whether the mount is in place at that moment.
 *
 * A veil is a ghost on a folder that the workload has removed, but in which the host keeps files.
 * Its record is the removal of an empty folder.
 */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/keeper.h"

#define COPIES_MAX 4096

struct copy {
	char *path; /* first, as the key */
	int parent; /* the folder that holds the path, watched */
	bool is_veil;
	int record;
	unsigned int number; /* of the record */
	int root; /* the mount of its `after`, or -1 */
	int placeholder; /* or -1 */
	bool may_wait; /* it is shown again for the host's change, and not for a call */
	uint64_t due_ms; /* of a placeholder, while the host's file is gone; or 0 */
};

struct copy *copies_find(const struct keeper *keeper, const char *path);
/* The copy at this path or at a folder above it. */
struct copy *copies_find_above(const struct keeper *keeper, const char *path);

/* These return NULL or -1, and set errno. The first finds the copy, or makes it. */
must_check struct copy *copies_take(struct keeper *keeper, const char *path);
must_check int copies_veil(struct keeper *keeper, const char *path);
/* Whether something of this type could be mounted at the copy's path. */
must_check int copies_check_ground(const struct copy *copy, mode_t type);
/* After a change to the record's `after` itself. The copy may be gone afterwards. */
int copies_show(struct keeper *keeper, struct copy *copy);
void copies_forget(struct keeper *keeper, struct copy *copy);

/* The workload has renamed a folder, and the mounts in it have gone along. */
void copies_follow(struct keeper *keeper, const char *from, const char *to);
/* Mounts again what the host's rename took away, in the folder `watched`, or in all for -1. */
void copies_renew(struct keeper *keeper, int watched);
/* The same where the host has removed a file and made none anew. Returns a timeout for poll(). */
int copies_resume(struct keeper *keeper);
void copies_leave_placeholders(struct keeper *keeper);
/* At the very end: removes each veiled folder that the hooks have left empty. */
void copies_lift_veils(const struct keeper *keeper);
