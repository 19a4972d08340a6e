/* Reads the ruleset's counters. */
#pragma once

#include "netns/counter_names.h"
#include "netns/discards.h"

/* Zeroed at the start, but for `transport`. */
struct counters {
	uint64_t discarded; /* between those two chains, by the kernel */
	struct discards transport; /* after prerouting */
	bool still; /* set once no frame can be on its way */
};

/* No count is ever too high, and none ever falls. */
must_check int counters_read(struct counters *counters, int netfilter,
			     uint64_t packets[FENCE_REFUSAL_COUNT], struct error *err);
