/* What filter.c asks of the criteria, beyond the calls of filter.h. */
#pragma once

#include "gateway/tools/log/read/filter.h"

/* For what a flow is wanted, which its later records do not repeat. */
struct wanted_flow {
	uint64_t number;
	bool for_address, for_indicator, for_process;
};

struct wanted_flow filter_want_flow(const struct filter *filter,
				    const struct parsed_record *connect);

/* Whether a gap counts attempts that could have been chosen, had they been described. */
bool filter_may_hide(const struct filter *filter, const struct parsed_record *gap);

/* Whether an attempt names no program, and meets every criterion but that one. */
bool filter_lacks_only_process(const struct filter *filter, const struct parsed_record *record);
