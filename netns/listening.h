/* The TCP ports on which a namespace listens: see sock_diag(7). */
#pragma once

#include "netns/layout.h"

/* Whether a client of this address and port would find a listener. Unlike a list, this is cheap. */
bool listening_at(int diag, const struct ip *address, uint16_t port);

/* `address` points into the addresses that were given. */
typedef void listening_fn(void *context, const struct ip *address, uint16_t port);

/*
 * Calls back for each listener and each of `addresses` at which it takes clients. `diag` is a
 * NETLINK_SOCK_DIAG socket of that namespace. Fails as netlink_ask() does.
 */
must_check int listening_list(int diag, const struct fence_addresses *addresses,
			      listening_fn *visit, void *context);
