/*
 * Byte ranges (RFC 9110 14) of what may hold a secret. A range could cut the secret into pieces
 * that no needle matches. So the server is asked for a margin on either side, and the client gets
 * only bytes that came with their whole margin. Does no I/O.
 */
#pragma once

#include "base/buffer.h"

#define RANGE_UNKNOWN UINT64_MAX

/* What a client asked for. */
struct range {
	enum {
		RANGE_NONE,
		RANGE_SPAN, /* `first` to `last`, which is RANGE_UNKNOWN for the end */
		RANGE_SUFFIX, /* the last `last` bytes */
	} kind;
	uint64_t first, last;
};

/* What a response holds. */
struct part {
	uint64_t first, size, total; /* which may be RANGE_UNKNOWN */
};

/* Whether the value of a Range or a Content-Range counts bytes, and not an API's items. */
bool range_is_in_bytes(struct cursor value);

/* False for anything but one sound range. */
must_check bool range_parse(struct cursor value, struct range *range);

/* Appends the value of a Range that has the margins. */
void range_add_widened(struct buffer *out, struct range range, uint64_t margin);

must_check bool range_parse_part(struct cursor content_range, struct part *part);

/*
 * Sets *passed to what the client gets of `sent`. Its size is 0 if the range lies past the end.
 * False if `sent` lacks the start of the range, or its margin.
 */
must_check bool range_narrow(struct range range, struct part sent, uint64_t margin,
			     struct part *passed);

/* Appends the value of a Content-Range. */
void range_add_part(struct buffer *out, struct part part);
