/* The fence's rules. */
#pragma once

#include "netns/layout.h"

/* Sees TCP alone, and is empty until steer_replace() fills it with gotos to the other. */
#define RULESET_STEERS_CHAIN "steers"
#define RULESET_STEERED_CHAIN "steered"

/* All but the steers, in one transaction. `link` is the index of the gateway's end. */
must_check int ruleset_install(int netfilter, const struct fence_plan *plan, int link,
			       struct error *err);
