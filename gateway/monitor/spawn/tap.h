/* How a virtual machine monitor (VMM) gets a task's tap, and how its guest is addressed. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "netns/fence/fence.h"

/*
 * A tap takes one reader. This leaves the device in the fence's namespace, with which it goes,
 * for a VMM of the user `owner` to open by name. With `passed`, it stays open there instead, for
 * the caller to pass on. Either way the fence no longer holds it.
 */
must_check int tap_release(const struct fence *fence, uid_t owner, int *passed, struct error *err);

/* name, mac, mtu, dns, and address and gateway under each of ipv4 and ipv6. */
must_check json_t *tap_describe(void);
