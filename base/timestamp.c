#include "base/timestamp.h"

#include <sys/param.h>
#include <time.h>

#include "base/ascii.h"
#include "base/buffer.h"
#include "base/units.h"

/* The last second of the year 9999. */
#define SECONDS_MAX INT64_C(253402300799)

int64_t timestamp_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * TIMESTAMP_SECOND + now.tv_nsec / 1000;
}

static bool take_any(struct cursor *text, const char *choices)
{
	return text->size && *text->data && strchr(choices, *text->data) && cursor_skip(text, 1);
}

/* -1 for a day that its month lacks. A log names one day many times, so the last is kept. */
static time_t start_of_day(int year, int month, int day)
{
	static struct tm last;
	static time_t start;

	if (last.tm_year != year - 1900 || last.tm_mon != month - 1 || last.tm_mday != day) {
		last = (struct tm){ .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
		start = timegm(&last);
	}
	return last.tm_mday == day ? start : -1;
}

static bool take_date(struct cursor *text, int64_t *moment)
{
	uint64_t year, month, day;

	if (!cursor_decimal(text, 9999, &year) || year < 1970 || !take_any(text, "-/") ||
	    !cursor_decimal(text, 12, &month) || !month || !take_any(text, "-/") ||
	    !cursor_decimal(text, 31, &day))
		return false;
	*moment = (int64_t)start_of_day((int)year, (int)month, (int)day) * TIMESTAMP_SECOND;
	return *moment >= 0;
}

static bool take_clock(struct cursor *text, int64_t *moment, int64_t *precision)
{
	uint64_t hour, minute, second;
	struct cursor decimals;

	if (!cursor_decimal(text, 23, &hour) || !cursor_accept(text, ":") ||
	    !cursor_decimal(text, 59, &minute))
		return false;
	*precision = 60 * TIMESTAMP_SECOND;
	*moment += (int64_t)(hour * 60 + minute) * *precision;
	if (!cursor_accept(text, ":"))
		return true;
	if (!cursor_decimal(text, 60, &second))
		return false;
	*precision = TIMESTAMP_SECOND;
	*moment += (int64_t)second * *precision;
	if (!take_any(text, ".,"))
		return true;
	decimals = cursor_span(text, ascii_is_digit);
	for (size_t i = 0; i < MIN(decimals.size, 6); i++)
		*moment += (decimals.data[i] - '0') * (*precision /= 10);
	return decimals.size > 0;
}

static bool take_zone(struct cursor *text, int64_t *moment)
{
	uint64_t hours, minutes = 0;
	struct cursor digits;
	int sign;

	cursor_accept(text, " ");
	if (!text->size || take_any(text, "Zz") || cursor_accept(text, "UTC"))
		return true;
	sign = *text->data == '+' ? -1 : 1;
	if (!take_any(text, "+-") || !cursor_take(text, 2, &digits) ||
	    !cursor_decimal(&digits, 23, &hours) || digits.size)
		return false;
	if ((cursor_accept(text, ":") || text->size) && !cursor_decimal(text, 59, &minutes))
		return false;
	*moment += sign * (int64_t)(hours * 60 + minutes) * 60 * TIMESTAMP_SECOND;
	return true;
}

bool timestamp_parse(struct cursor text, int64_t *moment, int64_t *precision)
{
	int64_t sum, unit = TIMESTAMP_DAY;

	if (!take_date(&text, &sum))
		return false;
	if (take_any(&text, "Tt ") && (!take_clock(&text, &sum, &unit) || !take_zone(&text, &sum)))
		return false;
	if (text.size || sum < 0 || sum / TIMESTAMP_SECOND > SECONDS_MAX)
		return false;
	*moment = sum;
	if (precision)
		*precision = unit;
	return true;
}

/* "2 hours 5 min ago" becomes "2h5m". Returns what to multiply that by. */
static uint64_t abbreviate_age(struct cursor text, struct buffer *out)
{
	static const char *const words[] = { "sec",  "secs",   "second",  "seconds", "min",
					     "mins", "minute", "minutes", "hr",	     "hrs",
					     "hour", "hours",  "day",	  "days" };
	uint8_t byte;

	cursor_accept(&text, "-");
	while (text.size) {
		struct cursor word = cursor_span(&text, ascii_is_letter);

		if (!word.size && cursor_u8(&text, &byte) && byte != ' ')
			buffer_add(out, &byte, 1);
		if (!text.size && cursor_is_nocase(word, "ago"))
			break;
		if ((cursor_is(word, "w") || cursor_is(word, "week") || cursor_is(word, "weeks")) &&
		    (!text.size || cursor_is(text, " ago")) && !strpbrk(buffer_text(out), "smhd")) {
			buffer_add_text(out, "d");
			return 7;
		}
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			if (cursor_is_nocase(word, words[i]))
				word = cursor_of(words[i], 1);
		buffer_add_cursor(out, word);
	}
	return 1;
}

int timestamp_parse_age(const char *text, int64_t *age, struct error *err)
{
	auto_buffer struct buffer short_form = { 0 };
	uint64_t factor = abbreviate_age(cursor_of_text(text), &short_form), milliseconds;

	if (units_parse_duration(buffer_view(&short_form), &milliseconds, err) < 0 ||
	    milliseconds / 1000 > SECONDS_MAX)
		return error_set(err, "'%s' is not an age such as 90m, 12h, 30d or '2 weeks'",
				 text);
	*age = (int64_t)(milliseconds * factor * 1000);
	return 0;
}

/* A time that is named, where an age is counted. */
static bool parse_named(struct cursor text, int64_t now, int64_t *moment, int64_t *precision)
{
	uint64_t seconds;

	if (timestamp_parse(text, moment, precision))
		return true;
	*precision = TIMESTAMP_DAY;
	*moment = now - now % TIMESTAMP_DAY;
	if (cursor_is_nocase(text, "today"))
		return true;
	if (cursor_is_nocase(text, "yesterday")) {
		*moment -= TIMESTAMP_DAY;
		return true;
	}
	if (!cursor_accept(&text, "@"))
		return take_clock(&text, moment, precision) && take_zone(&text, moment) &&
		       !text.size;
	if (!cursor_decimal(&text, SECONDS_MAX, &seconds))
		return false;
	*precision = TIMESTAMP_SECOND;
	*moment = (int64_t)seconds * TIMESTAMP_SECOND;
	return !text.size;
}

int timestamp_parse_typed(const char *text, int64_t now, bool last, int64_t *moment,
			  struct error *err)
{
	int64_t precision, age = 0;

	if (parse_named(cursor_of_text(text), now, moment, &precision)) {
		*moment += last ? precision - 1 : 0;
		return 0;
	}
	if (strcasecmp(text, "now") != 0 && timestamp_parse_age(text, &age, err) < 0)
		return error_set(
			err,
			"'%s' is not a time; write the year first, as in 2026-12-25 or "
			"'2026-12-25 17:03' (UTC), or give an age such as 90m or '2 days ago'",
			text);
	*moment = now - age;
	return 0;
}

static void put_digits(char *to, size_t count, int64_t value)
{
	for (; count--; value /= 10)
		to[count] = (char)('0' + value % 10);
}

struct timestamp_text timestamp_format(int64_t moment)
{
	struct timestamp_text out = { "0000-00-00T00:00:00.000000Z" };
	time_t seconds = moment / TIMESTAMP_SECOND;
	struct tm parts = { 0 };

	gmtime_r(&seconds, &parts);
	put_digits(out.text, 4, parts.tm_year + 1900);
	put_digits(out.text + 5, 2, parts.tm_mon + 1);
	put_digits(out.text + 8, 2, parts.tm_mday);
	put_digits(out.text + 11, 2, parts.tm_hour);
	put_digits(out.text + 14, 2, parts.tm_min);
	put_digits(out.text + 17, 2, parts.tm_sec);
	put_digits(out.text + 20, 6, moment % TIMESTAMP_SECOND);
	return out;
}

struct timestamp_text timestamp_format_short(int64_t moment, unsigned int decimals)
{
	struct timestamp_text out = timestamp_format(moment);

	out.text[10] = ' ';
	out.text[decimals ? 20 + decimals : 19] = '\0';
	return out;
}
