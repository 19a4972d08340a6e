/* The sandbox's /dev. */
#pragma once

#include "base/error.h"

/*
 * Covers the /dev of the tree at MOUNTS_ROOT with a read-only one, which holds harmless devices,
 * terminals of the sandbox's own, and the /dev/shm that was there.
 */
must_check int devices_mount(struct error *err);
