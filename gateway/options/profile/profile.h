/* A profile's lines, with those of the profiles that it names. What they mean is the caller's. */
#pragma once

#include "base/memory.h"

struct profile_line {
	char *origin; /* "profile:codex:3", or the file and line */
	char *folder; /* of its file; NULL if it is built in */
	char *keyword; /* without dashes */
	char *value; /* may be empty */
};

struct profile {
	struct profile_line *lines; /* in the order of reading */
	size_t count;
	struct strings files; /* that it was read from */
	unsigned int parts;
};

/* The profile starts zeroed. Free it either way. */
must_check int profile_read(const char *name, struct profile *profile, struct error *err);
void profile_free(struct profile *profile);
