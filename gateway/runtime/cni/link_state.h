/* The container's end of the link, as its kernel has it now. */
#pragma once

#include "base/cleanup.h"
#include "netns/family.h"

struct cni_survey {
	bool running;
	char mac[sizeof("00:00:00:00:00:00")];
	uint32_t mtu;
	/* By family_table: the sandbox's address, and a default route through the gateway. */
	struct {
		bool has_address, has_route;
	} families[ARRAY_SIZE(family_table)];
};

/* Moves the caller into the namespace for good. */
must_check int cni_survey_take(int netns, const char *interface, struct cni_survey *survey,
			       struct error *err);
