/* Where profiles come from: the user's folder, the machine's, and the binary, in that order. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

enum profile_place {
	PROFILE_USER,
	PROFILE_MACHINE,
	PROFILE_BUILT_IN,
};

struct profile_source {
	enum profile_place place;
	char *path; /* NULL if it is built in */
	struct buffer text;
};

/* Reads the first profile of that name, from `first` on. Free the source either way. */
must_check int profile_source_read(const char *name, enum profile_place first,
				   struct profile_source *source, struct error *err);
void profile_source_free(struct profile_source *source);

/* Adds each folder that this user's tasks may read profiles from, with XDG_CONFIG_HOME or without.
 */
void profile_source_folders(const struct strings *homes, struct strings *folders);
