/* A line of a policy as people save it: its comment, its kinds of space, and its words. */
#pragma once

#include <sys/param.h>

#include "base/cursor.h"
#include "base/memory.h"

/* The arguments for "%.*s", cut to what a message can hold. */
#define WORD(word) (int)MIN((word).size, 260), (word).size ? (const char *)(word).data : ""

/*
 * Splits a line at its comment, and trims the text before it of space and a trailing comma. Any
 * bytes may stand in the comment; control characters in the text are an error.
 */
must_check int words_split_line(struct cursor line, struct cursor *text, struct cursor *comment,
				struct error *err);

/* Consumes one word and the space around it. False if none is left. */
bool words_next(struct cursor *text, struct cursor *word);

/* Whether any of these bytes stands in the word. */
bool words_hold(struct cursor word, const char *bytes);

/* Without the double quotes around it, if it has both. */
struct cursor words_unquote(struct cursor text);
