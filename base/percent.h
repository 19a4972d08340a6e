/* Percent-encoding (RFC 3986, 2.1). A percent sign that starts no escape stands for itself. */
#pragma once

#include "base/buffer.h"

enum percent_depth {
	PERCENT_ONCE,
	/* Until no escape is left, as a chain of servers might: %252e and %25%32%65 are a dot. */
	PERCENT_FULLY,
};

/* `out` has room for text.size bytes. Returns how many it got. Takes linear time. */
size_t percent_decode(struct cursor text, enum percent_depth depth, uint8_t *out);

/* Whether every percent sign starts an escape, as that of %u002e does not. */
bool percent_is_valid(struct cursor text);

/* Escapes all but the unreserved bytes (RFC 3986, 2.3) and those `kept`. */
void percent_add_encoded(struct buffer *out, struct cursor text, const char *kept);
