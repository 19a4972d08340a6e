/*
 * The ways to a server in the sandbox, in the order in which they are tried. The link comes first,
 * so that a server which trusts its loopback takes a client for local only if it listens nowhere
 * else. Each side has a dialler of its own, in that side's network namespace.
 */
#pragma once

#include "netns/layout.h"

enum inbound_side {
	INBOUND_FENCE,
	INBOUND_SANDBOX, /* a virtual machine has none that we could enter */
	INBOUND_SIDE_COUNT,
};

static const struct inbound_way {
	enum inbound_side side;
	const char *address;
} inbound_ways[] = {
	{ INBOUND_FENCE, FENCE_SANDBOX_V4 },
	{ INBOUND_SANDBOX, "127.0.0.1" },
	{ INBOUND_SANDBOX, "::1" },
};
