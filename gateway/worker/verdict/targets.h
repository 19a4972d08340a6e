/* One copy of each destination that flows go to. A name is large, and most flows share theirs. */
#pragma once

#include "base/set.h"
#include "policy/terms/name.h"

struct targets {
	struct set index;
};

/* The copy stays until it has been released as often as it was held. */
const struct destination *targets_hold(struct targets *targets, const struct destination *to);
void targets_release(struct targets *targets, const struct destination *held);
