/* Names and values as servers read them, in any version of HTTP. */
#pragma once

#include "base/buffer.h"

/* In lower case, and with percent-encoding undone (RFC 3986 2.1), however often it was applied. */
void http_add_folded(struct buffer *out, struct cursor text);

/* The next element of a comma-separated list that is not empty. */
must_check bool http_next_element(struct cursor *list, struct cursor *element);

/* In any case, and with any punctuation for a hyphen: CGI and PHP make an underscore of each. */
bool http_name_is(struct cursor name, const char *text);
