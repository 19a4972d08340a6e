/* The monitor's hold on the ident process, which it starts and ends, and never waits for. */
#pragma once

#include "netns/fence/fence.h"

struct ident_hold;

/* Gives the worker's end of the socket between the two. */
must_check struct ident_hold *supervise_ident_new(int *worker, struct error *err);

/* Once the fence stands. A virtual machine's processes cannot be seen, so it gets none. */
void supervise_ident_start(struct ident_hold *hold, const struct fence_link *link,
			   const struct fence *fence, bool has_stub);

/* Kills it, and leaves the reaping for later. */
void supervise_ident_dismiss(struct ident_hold *hold);

/* Takes NULL. */
void supervise_ident_free(struct ident_hold *hold);
