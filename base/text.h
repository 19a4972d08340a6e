/* Turning bytes that nobody vouches for into text that can only be text. */
#pragma once

#include "base/buffer.h"

/* Consumes one character of valid UTF-8 (RFC 3629). */
must_check bool text_next_character(struct cursor *from, uint32_t *character);

/*
 * For a terminal or a one-line message. A byte that is not UTF-8 becomes \xNN; a control character,
 * and one that reorders or hides text, becomes \xNN or \uNNNN.
 */
void text_add_printable(struct buffer *out, struct cursor bytes);
must_check char *text_printable(const char *text);

/*
 * A JSON string, with its quotes. The characters above are escaped the JSON way, so they read back
 * unchanged. A byte that is not UTF-8 reads back as the four characters \xNN.
 */
void text_add_json(struct buffer *out, struct cursor bytes);

/* A space, and then the word as a shell reads it back. */
void text_add_shell_word(struct buffer *out, const char *word);

/* Lower case, two digits a byte. */
void text_add_hex(struct buffer *out, struct cursor bytes);
