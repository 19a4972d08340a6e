/* The list of held names: names.list, and what the machine and the user add to it. */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/hooks.h"

/* The last parts of a path, each a pattern of fnmatch(3) in either case. */
struct held_name {
	struct strings parts;
	bool exempt;
	uint32_t initials; /* a bit for each letter with which a match of any part can begin */
};

struct names {
	struct held_name *items;
	size_t count;
};

void names_add_built_in(struct names *names);
/* Adds the absolute paths of the list to `paths`. `source` names it in a message. */
must_check int names_parse(struct names *names, struct cursor text, const char *source,
			   struct strings *paths, struct error *err);
void names_free(struct names *names);

/* Judges the last name of a path, which is given as its parts. */
enum held_verdict names_judge(const struct names *names, char *const *parts, size_t count);
