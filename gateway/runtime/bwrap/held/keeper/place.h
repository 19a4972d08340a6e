/*
 * Where a path leads for the caller. It is found once, and the change is then made on just what was
 * judged: an open folder and a name in it, or an open file.
 */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/caller.h"

struct place {
	int folder;
	char *name; /* NULL if `folder` is the file itself, as for /dev/stdout or fchmod() */
	char *path; /* in the sandbox; NULL if no rule can apply */
	bool slash; /* the path ended with one */
	int descriptor; /* the caller's own, if the path named one; otherwise -1 */
	/* Set by place_admit(). */
	enum held_verdict verdict;
	struct copy *copy; /* the change goes there */
	bool is_top; /* to the copy itself, not to something in it */
};

#define auto_place auto_with(place_free)
#define PLACE_NONE                             \
	{                                      \
		.folder = -1, .descriptor = -1 \
	}

/* All return -1 and set errno. `base` is an open folder, for a relative path. */
must_check int place_find(struct caller *caller, int base, const char *path, bool follow,
			  struct place *place);
/* Takes the descriptor. */
must_check int place_of_file(struct caller *caller, int file, struct place *place);
void place_free(struct place *place);

/* The name and the folder, which for an open file are those of a link that must be followed. */
struct node place_node(const struct caller *caller, const struct place *place);
/* O_PATH. Follows no link of the workload's. */
must_check int place_open(const struct place *place);
must_check int place_examine(const struct place *place, struct stat *status);
mode_t place_mode(const struct place *place);
/* Whether something is there, other than another task's placeholder. Sets EEXIST. */
bool place_is_taken(const struct place *place);
/* Whether it is in the stub's part of /proc, which only the keeper could open. Sets EACCES. */
bool place_is_stubs(const struct place *place);

/*
 * Before a change: fails if that is refused, and leads the place into the store if it is held.
 * `type` is the S_IFMT of what the change makes there, or 0.
 */
must_check int place_admit(struct caller *caller, struct place *place, mode_t type);
/* Before place_admit(), if a file gets this new name: see is_borrowed() in hooks.h. */
must_check int place_make_own(struct caller *caller, const struct place *place, const char *name);
/* The same, if the change is to the file itself and not to its name. */
must_check int place_mind_links(struct caller *caller, const struct place *place);
/* Whether `to` is HELD_CHECKED, and the host now has a copy of the file `from` there. */
bool place_publish(struct caller *caller, const struct place *from, const struct place *to);
/* After it, whatever became of it. Returns `result`, or -1 if the change cannot be shown. */
int place_commit(struct caller *caller, struct place *place, int result);
