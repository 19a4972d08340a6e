/*
 * Links between fenced sandboxes. Each has a hub: a namespace with one bridge, no address and no
 * socket. The sandbox's second link leads to its hub, and a veth joins the hubs of two peers.
 *
 *	sandbox A ==== hub A ==== hub B ==== sandbox B
 *
 * The ports between hubs are isolated from each other, so a frame crosses one such veth at most:
 * there is no loop, and no way to a peer's peers. A hub has no other link, and all of its links go
 * when it does. The host's bridges and rules have no part in this.
 */
#pragma once

#include "base/error.h"
#include "base/ip.h"

/* Sandboxes have their addresses for each other here, beside the fence's and the stand-ins. */
#define HUB_RANGE_FIRST 0xc6128000U /* 198.18.128.0 */
#define HUB_RANGE_PREFIX 17

/* Moves the caller into a new hub, and links that to the sandbox, which gets `address`. */
must_check int hub_enter_new(int sandbox, struct ip address, struct error *err);

/* Joins the caller's hub to another. They may be joined already, or be joining from both sides. */
must_check int hub_join(int other, struct error *err);
