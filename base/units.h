/* Sizes and spans of time, as people write and read them. */
#pragma once

#include <sys/time.h>

#include "base/cursor.h"

struct units_text {
	char text[32];
};

/* 512, 5MB, 1.5GiB: kB, MB, GB and TB are powers of 1000, KiB to TiB of 1024. Any case. */
must_check int units_parse_size(struct cursor text, uint64_t *bytes, struct error *err);

/* 500ms, 60s, 1.5h, 1h30m, 7d. A number alone has no unit, and is an error. */
must_check int units_parse_duration(struct cursor text, uint64_t *milliseconds, struct error *err);

/* Rounded, for people: "312 B", "1.2 MB". */
struct units_text units_format_size(uint64_t bytes);

/* "50MB" and "2h", which parse back to the same amount. */
struct units_text units_exact_size(uint64_t bytes);
struct units_text units_exact_duration(uint64_t milliseconds);

/* For a timer. The pointer holds until the end of the block. */
#define units_timeval(milliseconds)                          \
	(&(struct timeval){ (time_t)((milliseconds) / 1000), \
			    (suseconds_t)((milliseconds) % 1000 * 1000) })

/* Milliseconds on a clock that never steps. */
uint64_t units_now_ms(void);
