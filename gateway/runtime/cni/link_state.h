/* The container's end of the link, as its kernel has it now. */
#pragma once

#include "base/cleanup.h"
#include "netns/family.h"

struct cni_link_state {
	bool running;
	char mac[sizeof("00:00:00:00:00:00")];
	uint32_t mtu;
	/* By family_table: the sandbox's address, and a default route through the gateway. */
	struct {
		bool has_address, has_route;
	} families[ARRAY_SIZE(family_table)];
};

/* Moves the caller into the namespace for good. `addresses` are a pod's, or NULL. */
must_check int cni_link_state_take(int netns, const char *interface,
				   const struct fence_addresses *addresses,
				   struct cni_link_state *survey, struct error *err);
