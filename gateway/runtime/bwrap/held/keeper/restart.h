/*
 * Until the keeper has taken a call, a signal can interrupt it, though on the host it never would.
 * Most programs ask for SA_RESTART, and so do not notice. dash and BusyBox's shell do not, and the
 * end of a background job would cut a `*` short without a word. They depend on no call being
 * interrupted by SIGCHLD, so we ask for them.
 */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/caller.h"

/* For rt_sigaction(SIGCHLD), before the kernel reads the action at `address`. */
void restart_amend(struct caller *caller, uint64_t address);
