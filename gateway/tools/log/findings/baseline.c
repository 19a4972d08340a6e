/*
 * Nothing says which labels name a team and which a single run, so the logs must tell. A grouping
 * is good if knowing a task's group helps to predict what the task does. One that is unique to each
 * task predicts nothing, and neither does one that all share.
 *
 * Time is measured in tasks and not in hours, so nights and weekends make no difference.
 */
#include "gateway/tools/log/findings/baseline.h"

#include <sys/param.h>

#include "base/memory.h"

#define PEERS_MIN 5
/* A smaller group must also span a part of the fleet's time: the jobs of one commit are no norm. */
#define PEERS_ENOUGH 20
#define PEERS_SPAN 8
/* Added to a group's size, so that of two that predict as well the larger wins. */
#define PRIOR 2
#define BETTER 1.5
#define SAMPLE_MAX 5000
#define SAMPLED_USERS_MIN 4

/* A zone's hosts are made up if it has this many, and they are used less than ten times each. */
#define CHURN_HOSTS 8
#define CHURN_USES 10

/* New: at the rate within its stretch, this many more tasks would have shown it outside. */
#define NEW_EXPECTED 10
#define NEW_CHANCE 0.001

#define ROUTINE_FEW 3
#define ROUTINE_MANY 6

/* The users of one trait in one group, the largest amount first. */
struct usage {
	struct usage *next;
	struct group *group;
	size_t count;
	struct use {
		uint64_t amount;
		uint32_t first, last; /* members: the earliest and the latest of this use and those
					 before */
		bool in_past; /* one of them is */
	} uses[];
};

double baseline_doublings(double ratio)
{
	int whole = 0;

	if (ratio <= 0)
		return 0;
	for (; ratio >= 2; whole++)
		ratio /= 2;
	for (; ratio < 1; whole--)
		ratio *= 2;
	return whole + (ratio - 1) * (1 + 0.346 * (2 - ratio));
}

static int compare_starts(const void *left, const void *right)
{
	const struct profile *a = *(void *const *)left, *b = *(void *const *)right;

	return a->start != b->start ? (a->start < b->start ? -1 : 1) : strcmp(a->key, b->key);
}

static void empty_group(struct group *group)
{
	free(group->members);
	*group = (struct group){ group->key, group->grouping };
}

static void add_member(struct group *group, struct profile *task)
{
	group->members = mem_grow(group->members, group->size, sizeof(struct profile *));
	group->members[group->size++] = task;
	group->past += task->past;
	group->with_programs += task->with_programs;
}

/* Right under a domain, unrelated services stand side by side, so only one-off hosts are made up.
 */
static bool is_made_up(const struct trait *host)
{
	const struct trait *zone = host->zone;

	if (!zone || zone->hosts < CHURN_HOSTS || zone->uses >= CHURN_USES * zone->hosts)
		return false;
	if (strchr(zone->subject + strlen("*."), '.') == strrchr(zone->subject, '.'))
		return host->uses < ROUTINE_FEW;
	return host->uses * zone->hosts <= 3 * zone->uses;
}

static struct trait *trait_of(const struct observation *seen)
{
	return is_made_up(seen->trait) ? seen->trait->zone : seen->trait;
}

/* A task is a user once, with its largest amount. */
static void add_user(struct trait *trait, struct observation *seen)
{
	struct observation **last = trait->user_count ? &trait->users[trait->user_count - 1] : NULL;

	if (last && (*last)->task == seen->task) {
		*last = seen->amount > (*last)->amount ? seen : *last;
		return;
	}
	trait->users = mem_grow(trait->users, trait->user_count, sizeof(struct observation *));
	trait->users[trait->user_count++] = seen;
}

static void list_users(struct fleet *fleet)
{
	for (size_t i = 0; i < fleet->traits.count; i++) {
		struct trait *trait = fleet->traits.items[i];

		free(take_pointer(&trait->users));
		trait->user_count = trait->uses = trait->hosts = 0;
	}
	for (int counted = 0; counted <= 1; counted++) {
		for (size_t i = 0; i < fleet->all.size; i++) {
			struct profile *task = fleet->all.members[i];

			for (size_t j = 0; j < task->observation_count; j++) {
				struct observation *seen = &task->observations[j];
				struct trait *host = seen->trait;

				if (counted) {
					add_user(trait_of(seen), seen);
				} else if (host->zone) {
					host->zone->hosts += !host->uses++;
					host->zone->uses++;
				}
			}
		}
	}
}

static bool can_be_peers(const struct fleet *fleet, const struct group *group)
{
	return group->size >= PEERS_ENOUGH ||
	       (group->size >= PEERS_MIN &&
		(group->members[group->size - 1]->order - group->members[0]->order) * PEERS_SPAN >=
			fleet->all.size);
}

static void reset_sums(struct fleet *fleet)
{
	for (size_t i = 0; i < fleet->groupings.count; i++) {
		struct grouping *grouping = fleet->groupings.items[i];

		grouping->sum = grouping->weight = 0;
	}
}

enum round {
	ROUND_COUNT,
	ROUND_SUM,
	ROUND_CLEAR
};

/*
 * For a sample of the users, adds to each grouping the share of the user's group that does the
 * same. With `in_bits`, it adds by how many doublings that share exceeds the fleet's.
 */
static void rate_trait(struct fleet *fleet, const struct trait *trait, uint64_t least, bool in_bits)
{
	size_t step = 1 + trait->user_count / SAMPLE_MAX;
	double overall = (double)trait->user_count / (double)fleet->all.size;

	for (enum round round = ROUND_COUNT; round <= ROUND_CLEAR; round++) {
		for (size_t i = 0; i < trait->user_count; i += step) {
			const struct profile *task = trait->users[i]->task;

			for (size_t j = 0;
			     trait->users[i]->amount >= least && j < task->group_count; j++) {
				struct group *group = task->groups[j];
				double share;

				if (round != ROUND_SUM) {
					group->tally = round == ROUND_COUNT ? group->tally + 1 : 0;
					continue;
				}
				if (!can_be_peers(fleet, group))
					continue;
				share = ((double)((group->tally - 1) * step) + PRIOR * overall) /
					(double)(group->size - 1 + PRIOR);
				group->grouping->sum +=
					(double)step *
					(in_bits ? baseline_doublings(share / overall) : share);
				group->grouping->weight += (double)step;
			}
		}
	}
}

static double mean(const struct grouping *grouping)
{
	return grouping->weight > 0 ? grouping->sum / grouping->weight : 0;
}

void baseline_build(struct fleet *fleet)
{
	fleet->all.key = "the fleet";
	empty_group(&fleet->all);
	for (size_t i = 0; i < fleet->groups.count; i++)
		empty_group(fleet->groups.items[i]);
	map_sort(&fleet->profiles, compare_starts);
	for (size_t i = 0; i < fleet->profiles.count; i++) {
		struct profile *task = fleet->profiles.items[i];

		task->order = i;
		add_member(&fleet->all, task);
		for (size_t j = 0; j < task->group_count; j++)
			add_member(task->groups[j], task);
	}
	list_users(fleet);
	reset_sums(fleet);
	for (size_t i = 0; i < fleet->traits.count; i++) {
		const struct trait *trait = fleet->traits.items[i];

		if (trait->user_count >= SAMPLED_USERS_MIN)
			rate_trait(fleet, trait, 0, true);
	}
	for (size_t i = 0; i < fleet->groupings.count; i++) {
		struct grouping *grouping = fleet->groupings.items[i];

		grouping->likeness = mean(grouping);
	}
}

struct group *baseline_usual_peers(struct fleet *fleet, const struct profile *task)
{
	struct group *best = &fleet->all;
	double likeness = 0.05;

	for (size_t i = 0; i < task->group_count; i++) {
		struct group *group = task->groups[i];

		if (group->grouping->likeness > likeness && can_be_peers(fleet, group)) {
			best = group;
			likeness = group->grouping->likeness;
		}
	}
	return best;
}

/* A habit may follow another label than most do: the kind of job, say, and not the team. */
struct group *baseline_peers(struct baseline *baseline, const struct profile *task)
{
	struct fleet *fleet = baseline->fleet;
	struct group *best = baseline_usual_peers(fleet, task);
	double to_beat;

	if (baseline->trait->user_count < PEERS_MIN)
		return best;
	if (!baseline->rated) {
		reset_sums(fleet);
		rate_trait(fleet, baseline->trait, baseline->least, false);
		baseline->rated = true;
	}
	to_beat = BETTER * MAX(best->grouping ? mean(best->grouping) : 0.1, 0.1);
	for (size_t i = 0; i < task->group_count; i++) {
		struct group *group = task->groups[i];

		if (mean(group->grouping) > to_beat && group->grouping->weight >= PEERS_MIN &&
		    can_be_peers(fleet, group)) {
			best = group;
			to_beat = mean(group->grouping);
		}
	}
	return best;
}

static int find_member(const void *task, const void *item)
{
	size_t a = ((const struct profile *)task)->order,
	       b = (*(struct profile *const *)item)->order;

	return (a > b) - (a < b);
}

/* NULL if the task is not in the group. */
static struct profile **place_of(const struct profile *task, const struct group *group)
{
	if (!group->grouping)
		return &group->members[task->order];
	for (size_t i = 0; i < task->group_count; i++)
		if (task->groups[i] == group)
			return bsearch(task, group->members, group->size, sizeof(void *),
				       find_member);
	return NULL;
}

static void mark_users(const struct trait *trait, bool marked)
{
	for (size_t i = 0; i < trait->user_count; i++)
		trait->users[i]->task->use = marked ? trait->users[i] : NULL;
}

static int compare_uses(const void *left, const void *right)
{
	const struct use *a = left, *b = right;

	return (a->amount < b->amount) - (a->amount > b->amount);
}

/* Walks the shorter of the two lists. The users must be marked. */
static struct usage *gather_usage(const struct trait *trait, struct group *group)
{
	size_t most = MIN(trait->user_count, group->size);
	struct usage *usage = mem_alloc(sizeof(*usage) + most * sizeof(struct use));

	for (size_t i = 0; i < most; i++) {
		struct profile **member = most == group->size
						  ? &group->members[i]
						  : place_of(trait->users[i]->task, group);

		if (member && (*member)->use) {
			uint32_t at = (uint32_t)(member - group->members);

			usage->uses[usage->count++] =
				(struct use){ (*member)->use->amount, at, at, (*member)->past };
		}
	}
	qsort(usage->uses, usage->count, sizeof(struct use), compare_uses);
	for (struct use *use = usage->uses + 1; use < usage->uses + usage->count; use++) {
		use->first = MIN(use->first, use[-1].first);
		use->last = MAX(use->last, use[-1].last);
		use->in_past |= use[-1].in_past;
	}
	usage->group = group;
	return usage;
}

static size_t count_alike(const struct usage *usage, uint64_t amount)
{
	size_t low = 0, high = usage->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (usage->uses[middle].amount >= amount / BASELINE_ALIKE)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

double baseline_chance(const struct standing *standing)
{
	double product = (double)standing->alike;

	for (size_t i = 1; i < standing->alike && product > 1e-9; i++)
		product *= (double)standing->span / (double)standing->group->size;
	return product;
}

static bool is_new(const struct standing *standing)
{
	const struct group *group = standing->group;

	/* At the rate of the tasks that are judged, three earlier ones would have shown it. */
	if (group->past >= PEERS_MIN && !standing->in_past &&
	    group->past * standing->alike >= 3 * (group->size - group->past))
		return true;
	return (group->size - standing->span) * (standing->alike - 1) >=
		       NEW_EXPECTED * standing->span &&
	       (standing->alike < ROUTINE_MANY || baseline_chance(standing) < NEW_CHANCE);
}

struct standing baseline_compare(struct baseline *baseline, struct group *group, uint64_t amount)
{
	bool of_program = baseline->trait->of_program;
	struct standing standing = { group, of_program ? group->with_programs : group->size };
	const struct use *rest;

	if (!baseline->usages)
		mark_users(baseline->trait, true);
	if (!group->usage) {
		group->usage = gather_usage(baseline->trait, group);
		group->usage->next = baseline->usages;
		baseline->usages = group->usage;
	}
	standing.alike = count_alike(group->usage, amount);
	standing.rest = group->usage->count - standing.alike;
	rest = group->usage->uses + standing.alike;
	if (standing.rest) {
		standing.most = rest[0].amount;
		standing.high = rest[standing.rest / 10].amount;
		standing.median = rest[standing.rest / 2].amount;
	}
	standing.span = rest[-1].last - rest[-1].first + 1;
	standing.since = group->members[rest[-1].first]->start;
	standing.in_past = rest[-1].in_past;
	/* Where only some logs name programs, an upgrade would make every program new. */
	if (of_program && group->with_programs * 10 < group->size * 9)
		return standing;
	standing.is_new = is_new(&standing);
	return standing;
}

size_t baseline_count_groups(const struct baseline *baseline)
{
	const struct trait *trait = baseline->trait;
	size_t count = 0;

	for (size_t i = 0; i < trait->user_count; i++)
		count += !baseline_usual_peers(baseline->fleet, trait->users[i]->task)->tally++;
	for (size_t i = 0; i < trait->user_count; i++)
		baseline_usual_peers(baseline->fleet, trait->users[i]->task)->tally = 0;
	return count;
}

struct group *baseline_common_group(const struct baseline *baseline)
{
	const struct trait *trait = baseline->trait;
	const struct profile *first = trait->users[0]->task;
	struct group *best = &baseline->fleet->all;

	for (size_t i = 0; i < first->group_count; i++) {
		struct group *group = first->groups[i];
		size_t inside = 0;

		while (inside < trait->user_count && place_of(trait->users[inside]->task, group))
			inside++;
		if (inside == trait->user_count && group->size < best->size &&
		    can_be_peers(baseline->fleet, group))
			best = group;
	}
	return best;
}

/* Three tasks and a tenth of the group, or six and a fiftieth. */
bool baseline_is_routine(const struct standing *standing)
{
	return !standing->is_new &&
	       ((standing->alike >= ROUTINE_FEW && standing->alike * 10 >= standing->tasks) ||
		(standing->alike >= ROUTINE_MANY && standing->alike * 50 >= standing->tasks));
}

void baseline_free(struct baseline *baseline)
{
	mark_users(baseline->trait, false);
	while (baseline->usages) {
		struct usage *usage = baseline->usages;

		baseline->usages = usage->next;
		usage->group->usage = NULL;
		free(usage);
	}
}
