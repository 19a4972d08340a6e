/* Who a task's peers are, and what is usual among them. */
#pragma once

#include "gateway/tools/log/findings/fleet.h"

/* Amounts within this factor of each other are alike. */
#define BASELINE_ALIKE 3

/* How one observation stands among the tasks of one group. */
struct standing {
	struct group *group;
	size_t tasks; /* that could have shown the trait */
	size_t alike; /* that did, in a like or larger amount; the observed one is among them */
	size_t rest; /* that did, in a smaller amount */
	uint64_t median, high, most; /* of the rest; nine in ten are at or below `high` */
	size_t span; /* how many of the group's tasks started from the first alike one to the last
		      */
	int64_t since; /* when the first alike one started */
	bool is_new; /* the alike ones are all in one stretch of time, and not by chance */
	bool in_past; /* one of them is from --baseline */
};

/*
 * Lists each group's `members` and each trait's `users` in the order of time, and rates the
 * groupings. Hosts that are made up for each task become users of their zone's trait.
 */
void baseline_build(struct fleet *fleet);

/* Compares the users of one trait. Set the first two members, and zero the rest. */
struct baseline {
	struct fleet *fleet;
	struct trait *trait;
	uint64_t least; /* the amount from which the trait is of interest */
	bool rated;

	struct usage *usages;
};

/* The task's own group that predicts the trait best, or the whole fleet. */
struct group *baseline_peers(struct baseline *baseline, const struct profile *task);

/* The same, for all that tasks do. */
struct group *baseline_usual_peers(struct fleet *fleet, const struct profile *task);

struct standing baseline_compare(struct baseline *baseline, struct group *group, uint64_t amount);

/* In how many groups of usual peers the trait has users. */
size_t baseline_count_groups(const struct baseline *baseline);

/* The smallest group that has every user of the trait. */
struct group *baseline_common_group(const struct baseline *baseline);

/* That the alike ones would all start within their span, if they fell at random. */
double baseline_chance(const struct standing *standing);

bool baseline_is_routine(const struct standing *standing);

void baseline_free(struct baseline *baseline);

/* log2(), to within 0.01, without the maths library, which every start would pay for. */
double baseline_doublings(double ratio);
