/* The names under which files of settings keep credentials. */
#pragma once

#include "base/cursor.h"

/* Whether a setting, a variable or a parameter of this name holds a credential. */
bool scrub_is_secret_name(struct cursor name);

/* Quickly passes over the lines that cannot hold one outside a URL. Every start pays for this. */
void scrub_skip_plain_lines(struct cursor *text);
