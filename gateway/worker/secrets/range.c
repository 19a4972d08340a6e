#include "gateway/worker/secrets/range.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/ascii.h"
#include "gateway/http/syntax.h"

bool range_is_in_bytes(struct cursor value)
{
	return http_accept_nocase(&value, "bytes");
}

static bool read_position(struct cursor *from, uint64_t *position)
{
	return cursor_decimal(from, INT64_MAX, position);
}

/* RFC 9110 14.1.2 */
bool range_parse(struct cursor value, struct range *range)
{
	struct range read = { RANGE_SPAN, .last = RANGE_UNKNOWN };

	if (!http_accept_nocase(&value, "bytes="))
		return false;
	cursor_span(&value, ascii_is_blank);
	if (!read_position(&value, &read.first))
		read.kind = RANGE_SUFFIX;
	if (!cursor_accept(&value, "-") ||
	    (!read_position(&value, &read.last) && read.kind == RANGE_SUFFIX) || value.size ||
	    read.last < read.first)
		return false;
	*range = read;
	return true;
}

void range_add_widened(struct buffer *out, struct range range, uint64_t margin)
{
	buffer_add_text(out, "bytes=");
	if (range.kind == RANGE_SPAN)
		buffer_printf(out, "%" PRIu64, range.first - MIN(range.first, margin));
	buffer_add_text(out, "-");
	if (range.last != RANGE_UNKNOWN)
		buffer_printf(out, "%" PRIu64, MIN(range.last + margin, INT64_MAX));
}

/* RFC 9110 14.4 */
bool range_parse_part(struct cursor value, struct part *part)
{
	uint64_t first, last, total = RANGE_UNKNOWN;

	if (!http_accept_nocase(&value, "bytes ") || !read_position(&value, &first) ||
	    !cursor_accept(&value, "-") || !read_position(&value, &last) ||
	    !cursor_accept(&value, "/") ||
	    (!cursor_accept(&value, "*") && !read_position(&value, &total)) || value.size ||
	    last < first || last >= total)
		return false;
	*part = (struct part){ first, last - first + 1, total };
	return true;
}

bool range_narrow(struct range range, struct part sent, uint64_t margin, struct part *passed)
{
	uint64_t sent_end = sent.first + sent.size, first = range.first, end = sent.total;
	uint64_t safe_first = sent.first ? sent.first + margin : 0;
	uint64_t safe_end = sent_end == sent.total ? sent_end : sent_end - MIN(sent_end, margin);

	if (range.kind == RANGE_SUFFIX && sent.total == RANGE_UNKNOWN)
		return false;
	if (range.kind == RANGE_SUFFIX)
		first = sent.total - MIN(sent.total, range.last);
	else if (range.kind == RANGE_SPAN && range.last < sent.total)
		end = range.last + 1;
	*passed = (struct part){ sent.first, 0, sent.total };
	if (first >= sent.total)
		return true;
	/* A server may send less than was asked for, and the client then asks for the rest. */
	if (first < safe_first || first >= safe_end)
		return false;
	*passed = (struct part){ first, MIN(end, safe_end) - first, sent.total };
	return true;
}

void range_add_part(struct buffer *out, struct part part)
{
	if (part.size)
		buffer_printf(out, "bytes %" PRIu64 "-%" PRIu64 "/", part.first,
			      part.first + part.size - 1);
	else
		buffer_add_text(out, "bytes */");
	if (part.total == RANGE_UNKNOWN)
		buffer_add_text(out, "*");
	else
		buffer_printf(out, "%" PRIu64, part.total);
}
