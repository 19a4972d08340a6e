/* What deserves a responder's attention, most urgent first. One cause in many tasks is one finding.
 */
#pragma once

#include "base/memory.h"
#include "gateway/tools/log/findings/accept.h"

struct finding {
	const char *key;
	struct finding_id id;
	struct lead lead; /* of the first task, but "got_out" if that holds for any */
	struct profile **tasks; /* the most unusual first; none for a file without a task */
	size_t task_count;
	struct buffer denied; /* those of all its leads */
	const struct acceptance *acceptance; /* NULL, in force or ended */
	size_t turn; /* how many of its kind rank above it */
};

/* Zeroed is empty. Each map is of struct finding, in the order of rank. */
struct findings {
	struct map raised;
	struct map accepted; /* by --accept */
	struct map
		routine; /* set aside by the baseline: one for each habit of each group of peers */
	size_t left_out; /* leads in chosen tasks, none of whose records was chosen */
};

/*
 * Judges the fleet afresh, and sets each profile's count of findings. Takes `more`, which are leads
 * from outside the profiles.
 */
void findings_judge(struct findings *findings, struct fleet *fleet, struct leads *more,
		    const struct acceptances *acceptances);

/* The command that shows those records of the `logs`, quoted for a shell. */
must_check char *finding_command(const struct finding *finding, size_t most,
				 const struct strings *logs);

/* It names at most `most` of its tasks. */
must_check json_t *finding_json(const struct finding *finding, size_t most,
				const struct strings *logs);

void findings_free(struct findings *findings);
