/* Judges logs again, and gathers the verdicts that change. */
#pragma once

#include "base/map.h"
#include "gateway/tools/log/replay/rejudge.h"

#define REPLAY_CHANGES_MAX 100000

/* Attempts that were alike, and that fare alike. */
struct replay_change {
	const char *key;
	enum parsed_record_event event;
	struct destination to;
	char *method, *path; /* NULL but for a request */
	enum reason was;
	struct outcome now;
	uint64_t count;
};

struct replay {
	/* The caller sets its judge. What that lacks comes from each task's log. */
	struct terms given;
	struct filter *filter;

	struct map changes; /* of struct replay_change, sorted */
	uint64_t attempts, opened, closed, unknown;
	uint64_t undescribed; /* counted in `gap` records */
	uint64_t omitted; /* in the counts above, but past REPLAY_CHANGES_MAX */
	struct log_tally tally;
};

must_check int replay_run(struct replay *replay, const struct strings *paths, struct error *err);
void replay_free(struct replay *replay);
