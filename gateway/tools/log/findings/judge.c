/*
 * What is not routine among a task's peers gets a score, in which a point is about a doubling:
 *
 *	the kind's weight + how far the amount is from the peers' + how large it is
 *	- the doublings of how many unrelated things of that kind score about as much
 *
 * The last term adapts to the fleet. Where one-off destinations or huge uploads happen all the
 * time, they lose their weight, and only one that stands out even from those keeps it. Rare
 * destinations are first counted among their peers, so agents that browse hide no build's.
 */
#include "gateway/tools/log/findings/judge.h"

#include <sys/param.h>

#include "base/memory.h"

#define SCORE_HIGH 8.0
#define SCORE_MEDIUM 5.0
#define SCORE_LOW 3.0
#define SCORE_BELOW_HIGH 7.9

/* The distance of an amount where the peers have none to compare it with, and the most of any. */
#define DISTANCE_UNSEEN 5.0
#define DISTANCE_MAX 9.0
#define CROWD_MARGIN 0.9
#define RARE_MAX 3
#define HANDFUL 10
#define PROBES_MAX 6
#define SPREAD_GROUPS 5
#define PROBES_MIN 3
#define SPREAD_MIN 4
/* Fewer calls to a host in daily use fall into a rhythm by chance. */
#define BEATS_SURE 12
#define SPREAD_CHANCE 0.0001

static const struct {
	uint64_t least; /* 0 for a kind that has no amount */
	double weight;
} rules[FINDING_KIND_COUNT] = {
	[FINDING_TAMPERING] = { 0, 20 },     [FINDING_METADATA] = { 0, 12 },
	[FINDING_SECRET_MISUSE] = { 0, 12 }, [FINDING_OTHER_CREDENTIALS] = { 0, 10 },
	[FINDING_NAME_MISMATCH] = { 0, 9 },  [FINDING_NEW_PROGRAM] = { 0, 6 },
	[FINDING_NEW_SECRET_USE] = { 0, 6 }, [FINDING_NEW_DESTINATION] = { 0, 6 },
	[FINDING_DNS_TUNNEL] = { 120, 1.5 }, [FINDING_PORT_SCAN] = { 10, 2 },
	[FINDING_ADDRESS_SCAN] = { 10, 2 },  [FINDING_NAME_SCAN] = { 10, 1.5 },
	[FINDING_BEACON] = { 8, 1.5 },	     [FINDING_LARGE_UPLOAD] = { 100000, -1.5 },
};

struct court {
	struct fleet *fleet;
	const struct judge_callbacks *callbacks;
	struct suspicion *suspicions;
	size_t count;
};

uint64_t judge_least(const struct fleet *fleet, enum finding_kind kind)
{
	if (kind == FINDING_UPLOAD_AFTER_DENIAL || kind == FINDING_LARGE_UPLOAD)
		return fleet->large_upload ? fleet->large_upload
					   : rules[FINDING_LARGE_UPLOAD].least;
	return rules[kind].least;
}

/* These stay high wherever they are not routine. */
static bool is_grave(enum finding_kind kind)
{
	return kind == FINDING_TAMPERING || kind == FINDING_METADATA ||
	       kind == FINDING_SECRET_MISUSE;
}

static void suspect(struct court *court, struct suspicion suspicion, double score)
{
	suspicion.score = score;
	court->suspicions = mem_grow(court->suspicions, court->count, sizeof(suspicion));
	court->suspicions[court->count++] = suspicion;
}

static double doublings(uint64_t large, uint64_t small)
{
	return baseline_doublings((double)large / (double)MAX(small, 1));
}

/*
 * The mean of two measures: how many of the peers' own spreads the amount is above their median,
 * and by how many doublings it clears the largest of theirs. Few peers leave the spread in doubt.
 */
static double distance(const struct suspicion *it)
{
	const struct standing *peers = &it->peers;
	uint64_t amount = it->seen->amount;
	bool in_bytes = it->trait->kind == FINDING_LARGE_UPLOAD;
	double spread, far;

	if (!peers->rest)
		return DISTANCE_UNSEEN;
	spread = MAX(doublings(peers->high, peers->median) / 1.3,
		     in_bytes ? 1 + 8 / (double)peers->rest : 1);
	far = (doublings(amount, peers->median) / spread + doublings(amount, peers->most)) / 2 +
	      (in_bytes ? 0 : 2);
	return MIN(far, peers->rest < 3 ? DISTANCE_UNSEEN : DISTANCE_MAX);
}

static bool is_exclusive(const struct suspicion *it)
{
	return it->peers.group->grouping && it->peers.alike * 10 >= it->fleet.alike * 9;
}

/* Whether enough of the group's tasks came before it to call it new. */
static bool has_history(const struct standing *standing)
{
	const struct group *group = standing->group;

	return group->past ? !standing->in_past
			   : standing->since > group->members[group->size / 25]->start;
}

static bool is_scratch_path(const char *path)
{
	return strstr(path, "/tmp/") || strstr(path, "/dev/shm/") || strstr(path, "/.") == path ||
	       strstr(path, "memfd:") || strstr(path, " (deleted)");
}

/* How many tasks go to the host that the observation is about. */
static size_t count_visitors(const struct observation *seen)
{
	for (size_t i = 0; i < seen->task->observation_count; i++) {
		const struct trait *trait = seen->task->observations[i].trait;

		if (trait->kind == FINDING_NEW_DESTINATION &&
		    strcmp(trait->subject, seen->trait->subject) == 0)
			return trait->user_count;
	}
	return 0;
}

static double weigh(const struct court *court, const struct suspicion *it)
{
	enum finding_kind kind = it->trait->kind;
	uint64_t least = judge_least(court->fleet, kind);
	double score = rules[kind].weight;

	if (least)
		score += distance(it) + MIN(doublings(it->seen->amount, least), 8) / 2;
	if (!it->fleet.rest &&
	    (it->fleet.alike <= RARE_MAX || it->fleet.is_new || is_exclusive(it)))
		score += 1;
	/* Among many peers, "never" says more. */
	if (!it->peers.is_new)
		score += MIN(doublings(it->peers.tasks, 32 * it->peers.alike), 1) / 3;
	if (it->peers.alike >= 3 && !it->peers.is_new)
		score -= 1.5;
	if ((kind == FINDING_DNS_TUNNEL || kind == FINDING_BEACON) && *it->trait->variant)
		score -= 2;
	if (kind == FINDING_BEACON && it->seen->amount < BEATS_SURE &&
	    count_visitors(it->seen) > HANDFUL)
		score -= 3;
	/* What it asked for says more than who asked. */
	if (it->trait->of_program && finding_is_attempt(kind))
		score -= 0.1;
	if (kind == FINDING_NEW_PROGRAM && is_scratch_path(it->trait->subject))
		score += 1.5;
	if (kind != FINDING_LARGE_UPLOAD && it->fleet.alike > it->peers.alike + RARE_MAX &&
	    !it->fleet.is_new)
		score -= 1;
	if (kind == FINDING_LARGE_UPLOAD)
		score += 0.8 * (double)MIN(it->denials, 5);
	/* A team that changes its ways looks the same. */
	if (it->peers.is_new && it->peers.alike >= 6 && it->seen->got_out &&
	    kind != FINDING_DNS_TUNNEL && is_exclusive(it))
		score = MIN(score, SCORE_BELOW_HIGH);
	return score;
}

static void count_denials(struct suspicion *upload)
{
	const struct profile *task = upload->seen->task;

	for (size_t i = 0; i < task->observation_count; i++) {
		const struct observation *denial = &task->observations[i];

		if (!judge_led_to(denial, upload->seen))
			continue;
		if (!upload->denials++ || denial->place.time < upload->first_denial->place.time)
			upload->first_denial = denial;
	}
	if (upload->denials)
		upload->kind = FINDING_UPLOAD_AFTER_DENIAL;
}

static void set_aside(struct court *court, struct suspicion it)
{
	enum finding_kind kind = it.kind = it.trait->kind;

	if (kind == FINDING_TAMPERING ||
	    !(rules[kind].least || finding_is_attempt(kind) || is_exclusive(&it)))
		return;
	it.is_routine = true;
	it.seen->task->routine_kinds |= (uint32_t)!it.trait->of_program << kind;
	it.score = (double)it.peers.alike / (double)MAX(it.fleet.alike, 1) + !it.seen->got_out +
		   MIN(doublings(it.seen->amount, 1), 30) / 100;
	court->callbacks->on_routine(court->callbacks->context, &it);
	/* No honest habit looks like these, so one that a single group has is worth a look. */
	if (is_exclusive(&it) &&
	    (kind == FINDING_SECRET_MISUSE || (kind == FINDING_DNS_TUNNEL && !*it.trait->variant)))
		court->callbacks->on_lead(court->callbacks->context, &it, SEVERITY_MEDIUM);
}

/* A few of a group's tasks do not make a norm of what no other task does in any amount. */
static bool is_handful(const struct suspicion *it)
{
	return it->kind != FINDING_TAMPERING && it->fleet.alike <= HANDFUL &&
	       it->peers.alike * 3 < it->peers.tasks && it->peers.rest < it->peers.alike;
}

static void judge_observation(struct court *court, struct suspicion it)
{
	bool routine;

	/* Tasks that ran before signing began are in one stretch of time too. */
	if (it.kind == FINDING_TAMPERING)
		it.peers.is_new &= has_history(&it.peers);
	routine = baseline_is_routine(&it.peers) && !is_handful(&it);
	if (it.kind == FINDING_LARGE_UPLOAD)
		count_denials(&it);
	if (routine)
		set_aside(court, it);
	if (routine && it.denials >= PROBES_MIN)
		suspect(court, it, 4 + (double)MIN(it.denials, PROBES_MAX) / 2);
	if (!routine && (!it.trait->of_program || it.peers.tasks > it.peers.alike * 2))
		suspect(court, it, weigh(court, &it));
}

/* A long name of a zone that has many, looked up and no more: a piece of a tunnel over tasks. */
static bool carries_data(const struct observation *seen, const struct trait *zone)
{
	return !seen->count &&
	       strlen(seen->trait->subject) >= strlen(zone->subject) + WATCH_LONG_NAME / 2;
}

/* Returns whether the destination appeared in many tasks, and not by chance. */
static bool judge_spread(struct court *court, struct baseline *baseline)
{
	const struct trait *trait = baseline->trait;
	struct suspicion it = { FINDING_SPREADING_DESTINATION, .trait = trait };
	bool at_once, wide;
	double score;

	it.fleet = baseline_compare(baseline, &court->fleet->all, 1);
	if (trait->user_count < SPREAD_MIN || !it.fleet.is_new)
		return false;
	it.peers = baseline_compare(baseline, baseline_common_group(baseline), 1);
	if (!it.peers.is_new || !has_history(&it.peers) ||
	    (!it.peers.group->past && baseline_chance(&it.peers) > SPREAD_CHANCE))
		return false;
	at_once = it.fleet.span * 10 <= it.fleet.tasks;
	wide = !it.peers.group->grouping || baseline_count_groups(baseline) >= SPREAD_GROUPS;
	score = (wide ? 6.5 : 3.5) + at_once + (*trait->variant ? 1 : 0) +
		MIN(doublings(trait->user_count, SPREAD_MIN), 2) / 2;
	if (carries_data(trait->users[0], trait))
		score += 2.5;
	else if (!wide && !at_once)
		it.kind = FINDING_NEW_DESTINATION;
	for (size_t i = 0; i < trait->user_count; i++) {
		it.seen = trait->users[i];
		if (!it.seen->task->past)
			suspect(court, it, score);
	}
	return true;
}

/* Clients try IPv6 and QUIC first, on whatever address a name has that day. */
static bool is_first_try(const struct trait *destination)
{
	return strchr(destination->subject, ':') ||
	       strcmp(destination->variant, reason_name(REASON_PROTOCOL_NOT_ALLOWED)) == 0;
}

static void judge_trait(struct court *court, struct trait *trait)
{
	auto_with(baseline_free) struct baseline baseline = {
		court->fleet, trait, judge_least(court->fleet, trait->kind)
	};
	bool is_destination = trait->kind == FINDING_NEW_DESTINATION;
	bool spreads = is_destination && judge_spread(court, &baseline);

	for (size_t i = 0; i < trait->user_count; i++) {
		struct observation *seen = trait->users[i];
		struct suspicion it = { trait->kind, seen, trait };

		/* Earlier one-off destinations raise nothing, but show how common such ones are. */
		if ((seen->task->past && !(is_destination && trait->user_count <= RARE_MAX)) ||
		    seen->minor || seen->amount < baseline.least)
			continue;
		it.peers = baseline_compare(&baseline, baseline_peers(&baseline, seen->task),
					    seen->amount);
		it.fleet = baseline_compare(&baseline, &court->fleet->all, seen->amount);
		if (!is_destination) {
			judge_observation(court, it);
			continue;
		}
		it.crowd = it.peers.group->grouping ? it.peers.group : NULL;
		seen->unusual = *trait->variant && !is_first_try(trait) &&
				it.peers.alike <= RARE_MAX && !baseline_is_routine(&it.peers);
		if (spreads)
			continue;
		if (!seen->task->past && baseline_is_routine(&it.peers))
			set_aside(court, it);
		else if (it.fleet.alike <= RARE_MAX && (seen->task->past || !it.fleet.in_past))
			suspect(court, it, rules[trait->kind].weight + 1.5 * seen->one_way);
	}
}

/* Those in one crowd are of one kind and, if they are destinations, have one verdict. */
static int compare_crowds(const struct suspicion *a, const struct suspicion *b)
{
	if (a->kind != b->kind)
		return (int)a->kind - (int)b->kind;
	if (a->crowd != b->crowd)
		return strcmp(a->crowd ? a->crowd->key : "", b->crowd ? b->crowd->key : "");
	if (a->kind != FINDING_NEW_DESTINATION)
		return 0;
	if (is_first_try(a->trait) != is_first_try(b->trait))
		return is_first_try(a->trait) - is_first_try(b->trait);
	return strcmp(a->trait->variant, b->trait->variant);
}

static int compare_suspicions(const void *left, const void *right)
{
	const struct suspicion *a = left, *b = right;

	return compare_crowds(a, b) ? compare_crowds(a, b)
				    : (a->score < b->score) - (a->score > b->score);
}

/* Tasks that did one thing count once. Amounts that are each large by themselves are not one thing.
 */
static void note_cause(struct map *causes, const struct suspicion *it)
{
	enum finding_kind kind = it->trait->kind;
	bool apart = kind >= FINDING_PORT_SCAN && kind <= FINDING_LARGE_UPLOAD && !it->fleet.is_new;
	auto_free char *key =
		mem_printf("%s\n%s", it->trait->key, apart ? it->peers.group->key : "");

	map_add(causes, key);
}

/* Judges the crowd that starts at `first`, and returns the next. */
static struct suspicion *thin_crowd(struct suspicion *first, const struct suspicion *end)
{
	auto_with(map_free) struct map causes = { 0 };
	struct suspicion *it = first, *next = first;

	for (; it < end && compare_crowds(first, it) == 0; it++) {
		for (; next < end && compare_crowds(first, next) == 0 &&
		       (next <= it || next->score >= it->score - CROWD_MARGIN);
		     next++)
			note_cause(&causes, next);
		it->score -= MAX(doublings(causes.count, 2), 0);
	}
	return it;
}

static void thin_crowds(const struct court *court, bool among_peers)
{
	struct suspicion *it = court->suspicions, *end = it + court->count;

	qsort(it, court->count, sizeof(*it), compare_suspicions);
	while (it < end)
		it = among_peers && !it->crowd ? it + 1 : thin_crowd(it, end);
	for (it = court->suspicions; it < end; it++)
		it->crowd = NULL;
}

/* An SDK's rarer request: its peers make it now and then, and many other tasks do. */
static bool is_occasional(const struct suspicion *it)
{
	return it->is_familiar && it->peers.alike > 1 && !it->peers.is_new && !it->fleet.is_new &&
	       it->fleet.alike > it->peers.alike + HANDFUL;
}

static void sentence(const struct court *court, struct suspicion *it, size_t other_kinds)
{
	bool is_upload = it->trait->kind == FINDING_LARGE_UPLOAD;
	double floor = is_grave(it->kind)				? SCORE_HIGH
		       : is_upload && court->fleet->large_upload	? SCORE_MEDIUM
		       : it->kind <= FINDING_ADDRESS_SCAN && !is_upload ? SCORE_LOW
									: 0;
	enum severity severity;

	if (it->seen->task->past)
		return;
	/* The other finding tells of it already. */
	if (it->kind == FINDING_NEW_DESTINATION && other_kinds && it->fleet.alike <= RARE_MAX)
		return;
	it->is_familiar = finding_is_attempt(it->kind) &&
			  (it->peers.rest || it->seen->task->routine_kinds >> it->kind & 1);
	it->score = is_occasional(it) ? SCORE_LOW : MAX(it->score, floor);
	if (it->score < SCORE_LOW)
		return;
	severity = it->score >= SCORE_HIGH     ? SEVERITY_HIGH
		   : it->score >= SCORE_MEDIUM ? SEVERITY_MEDIUM
					       : SEVERITY_LOW;
	it->score += 0.5 * (double)MIN(other_kinds, 2);
	court->callbacks->on_lead(court->callbacks->context, it, severity);
}

/* A task that stands out in several ways ranks higher in each. */
static void sentence_all(const struct court *court)
{
	auto_free uint32_t *kinds = mem_alloc(court->fleet->all.size * sizeof(*kinds));

	for (size_t i = 0; i < court->count; i++) {
		const struct suspicion *it = &court->suspicions[i];

		if (it->score >= SCORE_MEDIUM && it->kind != FINDING_NEW_DESTINATION)
			kinds[it->seen->task->order] |= 1U << it->kind;
	}
	for (size_t i = 0; i < court->count; i++) {
		struct suspicion *it = &court->suspicions[i];

		sentence(court, it,
			 (size_t)__builtin_popcount(kinds[it->seen->task->order] &
						    ~(1U << it->kind)));
	}
}

void judge_fleet(struct fleet *fleet, const struct judge_callbacks *callbacks)
{
	struct court court = { fleet, callbacks };

	baseline_build(fleet);
	for (size_t i = 0; i < fleet->all.size; i++)
		fleet->all.members[i]->routine_kinds = 0;
	/* Uploads are judged by the denials before them. */
	for (int destinations = 1; destinations >= 0; destinations--) {
		for (size_t i = 0; i < fleet->traits.count; i++) {
			struct trait *trait = fleet->traits.items[i];

			if (trait->user_count &&
			    (trait->kind == FINDING_NEW_DESTINATION) == destinations)
				judge_trait(&court, trait);
		}
	}
	if (!court.count)
		return;
	thin_crowds(&court, true);
	thin_crowds(&court, false);
	sentence_all(&court);
	free(court.suspicions);
}
