/* Attempts and bytes over time, in a fixed number of buckets that widen as the span grows. */
#pragma once

#include "gateway/tools/log/read/parsed_record.h"

#define TIMELINE_BUCKETS 120

struct timeline_bucket {
	uint64_t allowed, denied, sent;
};

/* Zeroed is empty. */
struct timeline {
	int64_t width; /* of a bucket, in microseconds */
	int64_t first, last; /* the times of the earliest record and the latest */
	struct timeline_bucket buckets[TIMELINE_BUCKETS]; /* by time / width, in a ring */
};

/* Records may come in any order. */
void timeline_add(struct timeline *timeline, const struct parsed_record *record);

/* { start, width, buckets: [[allowed, denied, sent]...] }, in milliseconds. */
must_check json_t *timeline_json(const struct timeline *timeline);
