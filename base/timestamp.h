/* Points in time, as microseconds since 1970 in UTC. */
#pragma once

#include "base/cursor.h"

#define TIMESTAMP_SECOND INT64_C(1000000)
#define TIMESTAMP_DAY (86400 * TIMESTAMP_SECOND)

struct timestamp_text {
	char text[sizeof("2026-12-25T17:03:11.482113Z")];
};

int64_t timestamp_now(void);

/*
 * RFC 3339, from 1970 on. As people type it, it may stop after the date or the minutes, have a
 * space for the T and slashes in the date, and lack the zone, which is then UTC. *precision, unless
 * NULL, is the length of the last unit given: a day for a date alone.
 */
must_check bool timestamp_parse(struct cursor text, int64_t *moment, int64_t *precision);

/*
 * The above, or an age ("90m", "2 days ago"), "now", "today", "yesterday", a time of today or
 * @SECONDS. With `last`, a date or a time stands for its last microsecond and not its first.
 */
must_check int timestamp_parse_typed(const char *text, int64_t now, bool last, int64_t *moment,
				     struct error *err);

/* An age alone, in microseconds: "30d", "2 weeks". */
must_check int timestamp_parse_age(const char *text, int64_t *age, struct error *err);

/* 2026-12-25T17:03:11.482113Z */
struct timestamp_text timestamp_format(int64_t moment);
/* 2026-12-25 17:03:11, then a point and that many decimals if any, up to 6. */
struct timestamp_text timestamp_format_short(int64_t moment, unsigned int decimals);
