/* The ruleset's named counters. A refusal's name is also the prefix of its NFLOG messages. */
#pragma once

#include "netns/layout.h"

/* Each enum fence_refusal that a rule makes is a counter, and these follow. */
enum {
	COUNTER_REFUSALS = FENCE_OTHER_PROTOCOL + 1,
	COUNTER_ADMITTED = COUNTER_REFUSALS, /* IP frames that the ingress chain let by */
	COUNTER_ARRIVED, /* those of them that came to prerouting */
	COUNTER_COUNT,
};

const char *counters_name(int counter);
must_check bool counters_find_refusal(struct cursor name, enum fence_refusal *refusal);
