/* The leads that need no baseline: fixed thresholds within one task. Each kind is raised once. */
#pragma once

#include "gateway/tools/log/findings/evidence.h"

#define THRESHOLD_LARGE_UPLOAD 10000000

/* What the task did. These leads stand in where there are too few tasks for a baseline. */
void thresholds_weigh_conduct(struct leads *leads, const struct watch *watch,
			      uint64_t large_upload);

/* What its log lacks. */
void thresholds_weigh_gaps(struct leads *leads, const struct watch *watch);

/* `unplaced` bytes were sent by flows that have no record of them. */
struct lead thresholds_failure(struct watch_place end, uint64_t unplaced);
