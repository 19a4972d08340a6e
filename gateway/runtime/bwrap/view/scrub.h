/* Takes the credentials out of a file of settings, and leaves one that its program still reads. */
#pragma once

#include "base/buffer.h"

enum scrub_syntax {
	SCRUB_LINES, /* a setting is a line, which can go: INI, npmrc, curlrc, properties */
	SCRUB_SHELL, /* a value is a word, and is emptied */
	SCRUB_NESTED, /* a value becomes "": YAML, TOML, JSON, Groovy */
	SCRUB_XML,
	SCRUB_ALL, /* nothing but credentials, as netrc */
};

/* Adds the text without them. Comments are treated like the rest. */
void scrub(struct buffer *out, struct cursor text, enum scrub_syntax syntax);
