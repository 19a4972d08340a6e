/* The lines and words of a hosts file or a resolv.conf. */
#pragma once

#include <ctype.h>

#include "base/ascii.h"
#include "base/cursor.h"

static inline bool dns_is_word(uint8_t byte)
{
	return !isspace(byte) && byte != '#' && byte != ';';
}

/* Without a byte order mark. False once nothing is left. */
must_check static inline bool dns_next_line(struct cursor *file, struct cursor *line)
{
	cursor_skip_bom(file);
	return cursor_split(file, '\n', line);
}

/* Empty at the end of the line, or at its comment. */
static inline struct cursor dns_next_word(struct cursor *line)
{
	cursor_span(line, ascii_is_space);
	return cursor_span(line, dns_is_word);
}
