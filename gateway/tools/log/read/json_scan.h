/*
 * JSON (RFC 8259), checked in place. Building a tree for each line would cost several times all the
 * rest of reading a log. Each function consumes what it names, and the space after it; after a
 * failure the cursor is of no use.
 */
#pragma once

#include "base/cursor.h"

/* One of { } [ ] : and the comma. Changes nothing if another byte comes next. */
bool scan_mark(struct cursor *from, char mark);

/* A string; `inside` is what stands between its quotes, with the escapes still in it. */
must_check bool scan_string(struct cursor *from, struct cursor *inside);

/* Any value, nested no deeper than 32; `whole` is its text. */
must_check bool scan_value(struct cursor *from, struct cursor *whole);

/*
 * Writes out what scan_string() found, in at most inside.size bytes and a NUL, and returns the byte
 * after the NUL. \u0000 becomes the four characters \x00, and half a surrogate pair U+FFFD.
 */
char *scan_unescape(struct cursor inside, char *to);

void scan_space(struct cursor *from);
