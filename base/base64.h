#pragma once

#include "base/buffer.h"

/* RFC 4648, section 4, with white space anywhere. Appends the bytes, or nothing if it is not that.
 */
must_check bool base64_decode(struct cursor text, struct buffer *out);
