/* The end of a rule, in microseconds since 1970: the first moment at which it no longer holds. */
#pragma once

#include "base/timestamp.h"

#define UNTIL_NEVER INT64_MAX

struct until_text {
	char text[sizeof("2027-03-01T17:00:00Z")];
};

/* A date, which holds through that day in UTC; or a date and a time with its zone. */
must_check int until_parse(struct cursor text, int64_t *end, struct error *err);

/* As until_parse() reads it: the last day, if it ends at midnight in UTC. */
struct until_text until_format(int64_t end);
/* Always the moment itself. */
struct until_text until_format_moment(int64_t end);
