/* The sockets behind the ruleset. */
#pragma once

#include "netns/layout.h"

#define SOCKETS_DNS_PORT 53
/* On loopback, which the sandbox cannot address. */
#define SOCKETS_STEERED_PORT 3129

enum sockets_log_group {
	SOCKETS_GROUP_METADATA = 1,
	SOCKETS_GROUP_OTHER,
	SOCKETS_GROUP_HELD,
};

/* In the caller's namespace. Whatever it has opened stays in `sockets`, even if it fails. */
must_check int sockets_open(int sockets[FENCE_SOCKET_COUNT], struct error *err);

/* False if it cannot, as without CAP_NET_RAW. What it has opened stays in `hold` even then. */
bool sockets_open_hold(struct fence_hold *hold);

/* Asks for a buffer of this size: SO_RCVBUF or SO_SNDBUF. Only root gets past the host's limit. */
void sockets_widen(int fd, int option, int size);
