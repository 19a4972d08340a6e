#include "policy/terms/until.h"

#include <stdio.h>
#include <sys/param.h>

#include "policy/terms/words.h"

/* The years 1971 to 9999. */
#define FIRST_END (365 * TIMESTAMP_DAY + 1)
#define LAST_END (253402300800 * TIMESTAMP_SECOND)

/* A policy is read on many machines, whose authors would each mean their own time of day. */
static bool has_zone(struct cursor text)
{
	const uint8_t *clock = cursor_find(text, ":");

	for (; clock && clock < text.data + text.size; clock++)
		if (strchr("Zz+-U", *clock))
			return true;
	return false;
}

int until_parse(struct cursor text, int64_t *end, struct error *err)
{
	int64_t moment = 0, precision = 0;

	if (timestamp_parse(text, &moment, &precision))
		moment = precision == TIMESTAMP_DAY ? moment + precision
			 : has_zone(text)	    ? moment - moment % TIMESTAMP_SECOND
						    : 0;
	if (moment < FIRST_END || moment > LAST_END)
		return error_set(
			err,
			"until= takes the last day, like 2027-03-01, or a time with its zone, "
			"like 2027-03-01T17:00Z; not \"%.*s\"",
			WORD(text));
	*end = moment;
	return 0;
}

struct until_text until_format_moment(int64_t end)
{
	struct until_text out;

	snprintf(out.text, sizeof(out.text), "%.19sZ",
		 timestamp_format(MIN(end, LAST_END - 1)).text);
	return out;
}

struct until_text until_format(int64_t end)
{
	struct until_text out =
		until_format_moment(end % TIMESTAMP_DAY ? end : end - TIMESTAMP_DAY);

	if (end % TIMESTAMP_DAY == 0)
		out.text[strlen("2027-03-01")] = '\0';
	return out;
}
