#include "gateway/tools/log/report/timeline.h"

#include <sys/param.h>

#include "base/memory.h"

/* Each width is a multiple of the one before, so no bucket is ever split. */
static int64_t next_width(int64_t width)
{
	static const int64_t milliseconds[] = { 10,	 50,	   100,	     500,
						1000,	 5000,	   10000,    30000,
						60000,	 300000,   600000,   1800000,
						3600000, 10800000, 21600000, 43200000 };

	for (size_t i = 0; i < ARRAY_SIZE(milliseconds); i++)
		if (milliseconds[i] * 1000 > width)
			return milliseconds[i] * 1000;
	return width * 2;
}

static void add_to(struct timeline *timeline, int64_t time, struct timeline_bucket more)
{
	struct timeline_bucket *bucket =
		&timeline->buckets[time / timeline->width % TIMELINE_BUCKETS];

	bucket->allowed += more.allowed;
	bucket->denied += more.denied;
	bucket->sent += more.sent;
}

static void widen(struct timeline *timeline)
{
	const struct timeline old = *timeline;

	*timeline = (struct timeline){ next_width(old.width), old.first, old.last };
	for (int64_t i = old.first / old.width; i <= old.last / old.width; i++)
		add_to(timeline, i * old.width, old.buckets[i % TIMELINE_BUCKETS]);
}

void timeline_add(struct timeline *timeline, const struct parsed_record *record)
{
	uint64_t count = record->number[FIELD_COUNT];
	int64_t first, last;

	if (!timeline->width)
		*timeline = (struct timeline){ next_width(0), record->time, record->time };
	first = MIN(timeline->first, record->time);
	last = MAX(timeline->last, record->time);
	while (last / timeline->width - first / timeline->width >= TIMELINE_BUCKETS)
		widen(timeline);
	timeline->first = first;
	timeline->last = last;
	add_to(timeline, record->time,
	       (struct timeline_bucket){ record->allowed ? count : 0, record->denied ? count : 0,
					 record->event == RECORD_CLOSE ? record->number[FIELD_SENT]
								       : 0 });
}

json_t *timeline_json(const struct timeline *timeline)
{
	int64_t width = timeline->width ? timeline->width : next_width(0),
		first = timeline->first / width;
	json_t *buckets = mem_check(json_array());

	for (int64_t i = first; timeline->width && i <= timeline->last / width; i++) {
		const struct timeline_bucket *bucket = &timeline->buckets[i % TIMELINE_BUCKETS];

		json_array_append_new(buckets, json_pack("[I I I]", (json_int_t)bucket->allowed,
							 (json_int_t)bucket->denied,
							 (json_int_t)bucket->sent));
	}
	return mem_check(json_pack("{sI sI so}", "start", (json_int_t)(first * width / 1000),
				   "width", (json_int_t)(width / 1000), "buckets", buckets));
}
