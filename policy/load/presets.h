/* The policy files in presets/, built into the binary. */
#pragma once

#include <stddef.h>

/* The text of "python" or "python:read"; NULL if there is no such preset. */
const char *presets_text(const char *name);

/* In alphabetical order; NULL past the end. */
const char *presets_name(size_t index);
