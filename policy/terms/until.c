#include "policy/terms/until.h"

#include <time.h>

#include "base/ascii.h"
#include "policy/terms/words.h"

/* `lead`, and then exactly so many digits. */
static bool take_field(struct cursor *text, const char *lead, size_t width, int most, int *value)
{
	struct cursor rest = *text, digits;
	uint64_t number;

	if (!cursor_accept(&rest, lead) || !cursor_take(&rest, width, &digits) ||
	    !cursor_decimal(&digits, (uint64_t)most, &number) || digits.size)
		return false;
	*value = (int)number;
	*text = rest;
	return true;
}

static bool take_date(struct cursor *text, int64_t *seconds)
{
	int year, month, day;
	struct tm date;

	if (!take_field(text, "", 4, 9999, &year) || !take_field(text, "-", 2, 12, &month) ||
	    !take_field(text, "-", 2, 31, &day) || year <= 1970 || !month)
		return false;
	date = (struct tm){ .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
	*seconds = timegm(&date);
	return date.tm_mday == day;
}

/* RFC 3339, 5.6. The zone is required, since a policy is read on many machines. */
static bool take_time(struct cursor *text, int64_t *seconds)
{
	int hour, minute, second = 0, sign;

	if (!take_field(text, "T", 2, 23, &hour) || !take_field(text, ":", 2, 59, &minute))
		return false;
	if (take_field(text, ":", 2, 59, &second) && cursor_accept(text, "."))
		cursor_span(text, ascii_is_digit);
	*seconds += hour * 3600 + minute * 60 + second;
	if (cursor_accept(text, "Z"))
		return true;
	sign = cursor_accept(text, "+") ? -1 : cursor_accept(text, "-");
	if (!sign || !take_field(text, "", 2, 23, &hour) || !take_field(text, ":", 2, 59, &minute))
		return false;
	*seconds += (int64_t)sign * (hour * 3600 + minute * 60);
	return true;
}

int until_parse(struct cursor text, int64_t *end, struct error *err)
{
	static const int64_t first = 365 * 86400 + 1, last = 253402300800; /* 1971 to 9999 */
	struct cursor rest = text;
	int64_t seconds = 0;
	bool valid = take_date(&rest, &seconds);

	if (valid && rest.size)
		valid = take_time(&rest, &seconds);
	else
		seconds += UNTIL_DAY / UNTIL_SECOND;
	if (!valid || rest.size || seconds < first || seconds > last)
		return error_set(
			err,
			"until= takes the last day, like 2027-03-01, or a time with its zone, "
			"like 2027-03-01T17:00Z; not \"%.*s\"",
			WORD(text));
	*end = seconds * UNTIL_SECOND;
	return 0;
}

struct until_text until_format_moment(int64_t end)
{
	time_t seconds = end / UNTIL_SECOND;
	struct until_text out = { "" };
	struct tm date;

	if (gmtime_r(&seconds, &date))
		strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%SZ", &date);
	return out;
}

struct until_text until_format(int64_t end)
{
	struct until_text out = until_format_moment(end % UNTIL_DAY ? end : end - UNTIL_DAY);

	if (end % UNTIL_DAY == 0)
		out.text[strlen("2027-03-01")] = '\0';
	return out;
}

int64_t until_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * UNTIL_SECOND + now.tv_nsec / 1000;
}
