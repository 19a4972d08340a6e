/* Weighs each observation against the task's peers, the fleet and the past. */
#pragma once

#include "gateway/tools/log/findings/baseline.h"

/* An observation that is of interest, and how it stands. */
struct suspicion {
	enum finding_kind kind;
	const struct observation *seen;
	const struct trait *trait; /* the observation's, or that of its zone */
	struct standing peers, fleet;
	double score;
	bool is_routine;
	bool is_familiar; /* of an attempt: its peers make others of its kind, or fewer of it */
	const struct group *crowd; /* in which it is being counted; NULL for the fleet */
	size_t denials; /* before an upload: destinations that the task's peers are not denied */
	const struct observation *first_denial;
};

/* Each may be called many times for one task. */
struct judge_callbacks {
	void (*on_lead)(void *context, const struct suspicion *suspicion, enum severity severity);
	void (*on_routine)(void *context, const struct suspicion *suspicion);
	void *context;
};

void judge_fleet(struct fleet *fleet, const struct judge_callbacks *callbacks);

/* Whether `denial` is one of those that the upload's `denials` count. */
static inline bool judge_led_to(const struct observation *denial, const struct observation *upload)
{
	return denial->unusual && denial->place.time <= upload->last;
}

/* The amount from which an observation of that kind is weighed. */
uint64_t judge_least(const struct fleet *fleet, enum finding_kind kind);
