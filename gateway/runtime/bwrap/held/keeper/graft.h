/* The keeper's mounts in the sandbox. Each function that can fail returns -1 and sets errno. */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/keeper.h"

/* Makes the store if need be, and in it a record that the workload's uid can write. */
must_check int graft_add_record(struct keeper *keeper, const char *path, unsigned int *number);
/* The same, for a caller with raised rights in the host's view. */
must_check int graft_add_record_outside(struct keeper *keeper, const char *path,
					unsigned int *number);

/* Returns a detached mount of `name` in that record. */
must_check int graft_clone(struct keeper *keeper, unsigned int record, const char *name,
			   bool read_only);
must_check int graft_attach(struct keeper *keeper, int tree, struct node place);
int graft_detach(struct keeper *keeper, struct node place);

/* Mounts a ghost: every call on the name then gives ENOENT, though its folder still lists it. */
must_check int graft_ghost(struct keeper *keeper, struct node place);
bool graft_is_ghost(struct node place);
bool graft_is_mount(struct node place);

/* Has the signal GRAFT_SIGNAL sent, once, when an entry of the folder comes or goes. */
#define GRAFT_SIGNAL SIGRTMIN
void graft_watch(int folder);
