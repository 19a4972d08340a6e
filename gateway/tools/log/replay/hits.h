/* Puts the attempts in logs to one policy, for `policy usage`. */
#pragma once

#include "gateway/tools/log/replay/history.h"
#include "policy/analysis/usage.h"

struct hits {
	struct policy_usage usage; /* the caller sets it up */
	struct filter *filter;
	uint64_t tasks;
	uint64_t undescribed; /* counted in `gap` records */
	struct log_tally tally;
};

must_check int hits_read(struct hits *hits, const struct strings *paths, struct error *err);
