/*
 * The sandbox's user namespace, which bubblewrap joins. We make it, not bubblewrap, for two
 * reasons. Only from 0.8 can bubblewrap forbid the workload further ones. And under root it has
 * lost CAP_SYS_ADMIN by the time it runs, without which Ubuntu and hardened kernels deny it a
 * namespace.
 */
#pragma once

#include "gateway/runtime/bwrap/view/account.h"

/*
 * Opens a new namespace that belongs to the account, maps only that, and can have no child. Call it
 * before account_become(). /proc must be that of the caller's PID namespace.
 */
must_check int userns_open(const struct account *account, struct error *err);
