/* Which paths are held. A rule is about a path, so it outlasts whatever the host puts there. */
#pragma once

#include <sys/stat.h>

#include "base/map.h"
#include "gateway/runtime/bwrap/held/keeper/names.h"
#include "gateway/runtime/bwrap/view/view.h"

struct rules {
	struct names names;
	struct held_hooks hooks;
	struct view ground; /* the writable shares, and the sandbox's own folders inside them */
	struct map paths; /* single paths, each with a verdict */
	struct map surveyed; /* the folders that were searched for links */
};

struct ruling {
	enum held_verdict verdict;
	size_t length; /* for HELD_PRIVATE, of the part of the path that is held as a whole */
	bool is_draft; /* of a held file, such as its lock */
	bool is_checked; /* that file is HELD_CHECKED */
	bool follows_link; /* if that is a link, what it leads to is held as well */
};

/* Takes the shares from the view, and makes a rule of each of its guards. */
void rules_take_view(struct rules *rules, const struct view *view);
void rules_free(struct rules *rules);

/* The folders above it are then on the way. The stricter of two verdicts stays. */
void rules_add(struct rules *rules, const char *path, enum held_verdict verdict);
/* The same for where a path leads. Each symbolic link that it passes is held. */
void rules_add_trail(struct rules *rules, const char *path, enum held_verdict verdict);

/* `type` is the S_IFMT of what is to be at the path, or else of what is there. */
struct ruling rules_judge(const struct rules *rules, const char *path, mode_t type);
/* The same, if the folder above it is known to be neither held nor refused. */
struct ruling rules_judge_last(const struct rules *rules, const char *path, mode_t type);
/* By the list of names alone, which is quick. Outside the shares only the last name is judged. */
enum held_verdict rules_judge_names(const struct rules *rules, const char *path);
/* Whether the path lies in a writable share. */
bool rules_govern(const struct rules *rules, const char *path);

/*
 * The host obeys what a link by a held name leads to, so that is held too. The first is for a link
 * that the workload passes. The second looks for links in a folder and in those above it, once.
 */
void rules_note_link(struct rules *rules, const char *path);
void rules_survey(struct rules *rules, const char *folder);
/* Another folder is at this path now. */
void rules_note_move(struct rules *rules, const char *folder);
