/* The part of the ruleset that a reload changes: which addresses and ports go to the gateway. */
#pragma once

#include "netns/layout.h"

/* Zeroed at the start. Sets are numbered from 1. */
struct steer_sets {
	unsigned int in_force, newest;
};

/* All at once or not at all. The steers may come in any order, and overlap. */
must_check int steer_replace(struct steer_sets *sets, int netfilter,
			     const struct fence_steer *steers, size_t count, struct error *err);
