/* Reads text through the escapings that servers put on what they quote. Does no I/O. */
#pragma once

#include "base/cursor.h"

/* Each is the character that begins its escapes. */
enum escaping {
	ESCAPING_NONE = 0,
	ESCAPING_BACKSLASH = '\\', /* JSON, and the string literals of most languages */
	ESCAPING_PERCENT = '%',
	ESCAPING_HTML = '&',
};

#define ESCAPINGS "\\%&"

/* An escaping may lie on top of another, as when JSON quotes a URL. */
struct layers {
	enum escaping outer, inner;
};

/* What one escape stands for: a byte, or a character in UTF-8. */
struct unescaped {
	uint8_t bytes[4];
	size_t size;
};

/*
 * Consumes one escape, or else one byte, which stands for itself. False if the text ends before
 * that is decided.
 */
must_check bool unescape_next(struct cursor *text, struct layers layers, struct unescaped *out);
