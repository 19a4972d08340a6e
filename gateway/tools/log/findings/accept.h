/*
 * Findings that someone has reviewed, one a line:
 *
 *	ID  LAST-DAY  [task=PATTERN]  [label=KEY=VALUE]  REASON
 */
#pragma once

#include "base/error.h"
#include "gateway/tools/log/findings/fleet.h"

/* "metadata-3fa1c09b27de": the kind, and a hash of the cause. */
struct finding_id {
	char text[48];
};

struct finding_id finding_id_of(const struct lead *lead);

struct acceptance {
	char *id, *reason, *origin;
	char *task, *label; /* may be NULL */
	int64_t until;
};

/* Zeroed is empty. */
struct acceptances {
	struct acceptance *items;
	size_t count;
};

must_check int accept_read(struct acceptances *all, const char *path, struct error *err);

/* The one that lasts longest of those that cover it, even if it has ended, or NULL. */
const struct acceptance *accept_find(const struct acceptances *all, const char *id,
				     const struct profile *task);

void accept_free(struct acceptances *all);
