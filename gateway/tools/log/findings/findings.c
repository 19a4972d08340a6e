#include "gateway/tools/log/findings/findings.h"

#include <sys/param.h>

#include "base/timestamp.h"
#include "gateway/tools/log/findings/explain.h"
#include "gateway/tools/log/findings/tampering.h"

/* Of one kind, for one task. */
#define SUBJECTS_MAX 3
/* After so many high findings of one kind, the first medium ones of other kinds come in between. */
#define HIGH_TURNS 5
#define MEDIUM_TURNS 2

struct hearing {
	struct findings *findings;
	struct fleet *fleet;
	struct leads *leads;
};

/* The findings of one kind that one task has. */
struct quota {
	const char *key;
	const char *subjects[SUBJECTS_MAX];
	size_t count;
	uint64_t line; /* of the first one's record */
};

static void add_task(struct finding *finding, struct profile *task)
{
	finding->tasks = mem_grow(finding->tasks, finding->task_count, sizeof(struct profile *));
	finding->tasks[finding->task_count++] = task;
}

static void take_lead(void *context, const struct suspicion *suspicion, enum severity severity)
{
	struct hearing *hearing = context;

	leads_add(hearing->leads, explain(hearing->fleet, suspicion, severity));
}

static void take_routine(void *context, const struct suspicion *it)
{
	struct hearing *hearing = context;
	auto_free char *key = NULL;
	struct finding *finding;

	if (!it->seen->chosen || !it->seen->task->chosen)
		return;
	key = mem_printf("%s\n%s", it->trait->key, it->peers.group->key);
	finding = map_get(&hearing->findings->routine, key, sizeof(*finding));
	if (!finding->task_count) {
		finding->lead = explain(hearing->fleet, it, SEVERITY_LOW);
		finding->id = finding_id_of(&finding->lead);
	}
	add_task(finding, it->seen->task);
}

static int compare_leads(const void *left, const void *right)
{
	const struct lead *a = left, *b = right;

	if (a->chosen != b->chosen)
		return b->chosen - a->chosen;
	if (a->severity != b->severity)
		return (int)a->severity - (int)b->severity;
	if (a->familiar != b->familiar)
		return a->familiar - b->familiar;
	if (a->score != b->score)
		return a->score < b->score ? 1 : -1;
	if (a->place.time != b->place.time)
		return a->place.time < b->place.time ? -1 : 1;
	return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->subject, b->subject);
}

/* Whether one is the other, or a zone that holds it. */
static bool overlap(const char *a, const char *b)
{
	return cursor_ends_with(cursor_of_text(a), b + (*b == '*')) ||
	       cursor_ends_with(cursor_of_text(b), a + (*a == '*'));
}

static struct quota *get_quota(struct map *quotas, const struct lead *lead, bool accepted)
{
	auto_free char *key = mem_printf("%d %d %s", lead->kind, accepted, lead->task->key);

	return map_get(quotas, key, sizeof(struct quota));
}

/* A task has a kind once, or for a few destinations, so that a large upload hides no smaller one.
 */
static bool admit(struct map *quotas, const struct lead *lead, bool accepted)
{
	struct quota *quota = lead->task ? get_quota(quotas, lead, accepted) : NULL;

	if (!quota)
		return true;
	/* One attempt has a lead for its request and one for its program, and is reviewed once. */
	if (!accepted && finding_is_attempt(lead->kind) &&
	    get_quota(quotas, lead, true)->line == lead->place.line)
		return false;
	if (quota->count == (finding_specs[lead->kind].at_subject ? SUBJECTS_MAX : 1))
		return false;
	for (size_t i = 0; i < quota->count; i++)
		if (overlap(quota->subjects[i], lead->subject))
			return false;
	quota->line = quota->count ? quota->line : lead->place.line;
	quota->subjects[quota->count++] = lead->subject;
	return true;
}

/* Deeds with one id are one cause only if they are about as unusual, lest the many bury the one. */
static void merge(struct map *list, const struct lead *lead, struct finding_id id,
		  const struct acceptance *acceptance)
{
	bool graded = lead->kind == FINDING_LARGE_UPLOAD ||
		      lead->kind == FINDING_UPLOAD_AFTER_DENIAL ||
		      lead->kind == FINDING_MISSING_END || finding_is_attempt(lead->kind);
	auto_free char *key = mem_printf("%s %d %d %s", id.text, graded ? (int)lead->severity : 0,
					 lead->familiar, acceptance ? acceptance->origin : "");
	struct finding *finding = map_get(list, key, sizeof(*finding));

	if (!finding->lead.subject) {
		finding->lead = lead_copy(lead);
		finding->id = id;
		finding->acceptance = acceptance;
	}
	if (strcmp(lead->outcome, "got_out") == 0)
		finding->lead.outcome = lead->outcome;
	if (lead->task)
		add_task(finding, lead->task);
	if (lead->denied)
		buffer_add_text(&finding->denied, lead->denied);
}

/* An edit may be what hides a task from a filter, so only --task leaves tampering out. */
static bool is_wanted(const struct lead *lead)
{
	return !lead->task || lead->task->chosen ||
	       (lead->kind == FINDING_TAMPERING && lead->task->named);
}

static void merge_all(struct findings *findings, const struct leads *leads,
		      const struct acceptances *acceptances)
{
	auto_with(map_free) struct map quotas = { 0 };
	int64_t now = timestamp_now();

	for (size_t i = 0; i < leads->count; i++) {
		const struct lead *lead = &leads->items[i];
		struct finding_id id = finding_id_of(lead);
		const struct acceptance *acceptance = accept_find(acceptances, id.text, lead->task);
		bool accepted = acceptance && acceptance->until >= now;

		if (!is_wanted(lead) || !admit(&quotas, lead, accepted))
			continue;
		if (lead->chosen)
			merge(accepted ? &findings->accepted : &findings->raised, lead, id,
			      acceptance);
		else
			findings->left_out += !accepted;
		if (lead->chosen && !accepted && lead->task)
			lead->task->findings++;
	}
}

/* Tampering, then by severity; but no kind may push all others out of sight. */
static size_t tier(const struct finding *finding)
{
	if (finding_is_tampering(finding->lead.kind) && finding->lead.severity == SEVERITY_HIGH &&
	    finding->turn < HIGH_TURNS)
		return finding->lead.kind;
	if (finding->lead.severity == SEVERITY_HIGH)
		return finding->turn < HIGH_TURNS ? 2 : 4;
	if (finding->lead.severity == SEVERITY_MEDIUM)
		return finding->turn < MEDIUM_TURNS ? 3 : 5;
	return 6;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = *(void *const *)left, *b = *(void *const *)right;

	if (tier(a) != tier(b))
		return tier(a) < tier(b) ? -1 : 1;
	if (a->turn != b->turn)
		return a->turn < b->turn ? -1 : 1;
	return compare_leads(&a->lead, &b->lead) ? compare_leads(&a->lead, &b->lead)
						 : strcmp(a->key, b->key);
}

/* The kinds take turns: the first of each comes before the second of any. */
static void rank(struct map *list, bool by_turns)
{
	size_t turns[FINDING_KIND_COUNT] = { 0 };

	map_sort(list, compare_findings);
	for (size_t i = 0; by_turns && i < list->count; i++) {
		struct finding *finding = list->items[i];

		finding->turn = turns[finding->lead.kind]++;
	}
	map_sort(list, compare_findings);
}

static void gather_own_leads(struct fleet *fleet, struct leads *leads)
{
	for (size_t i = 0; i < fleet->profiles.count; i++) {
		struct profile *task = fleet->profiles.items[i];

		task->findings = task->urgency = 0;
		for (size_t j = 0; !task->past && j < task->leads.count; j++) {
			const struct lead *lead = &task->leads.items[j];

			if (!fleet_has_baseline(fleet) || finding_is_tampering(lead->kind) ||
			    lead->kind >= FINDING_GAP)
				leads_add(leads, lead_copy(lead))->task = task;
		}
	}
}

static void pass_on_ranks(const struct map *raised)
{
	for (size_t i = 0; i < raised->count; i++) {
		const struct finding *finding = raised->items[i];

		for (size_t j = 0; j < finding->task_count; j++)
			finding->tasks[j]->urgency =
				MAX(finding->tasks[j]->urgency, raised->count - i);
	}
}

void findings_judge(struct findings *findings, struct fleet *fleet, struct leads *more,
		    const struct acceptances *acceptances)
{
	struct hearing hearing = { findings, fleet, more };

	findings_free(findings);
	gather_own_leads(fleet, more);
	if (fleet_has_baseline(fleet)) {
		judge_fleet(fleet, &(struct judge_callbacks){ take_lead, take_routine, &hearing });
		tampering_weigh_ends(fleet, more);
	}
	if (more->count)
		qsort(more->items, more->count, sizeof(*more->items), compare_leads);
	merge_all(findings, more, acceptances);
	leads_free(more);
	rank(&findings->raised, fleet_has_baseline(fleet));
	pass_on_ranks(&findings->raised);
	rank(&findings->accepted, false);
	rank(&findings->routine, true);
}

void findings_free(struct findings *findings)
{
	struct map *lists[] = { &findings->raised, &findings->accepted, &findings->routine };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (size_t j = 0; j < lists[i]->count; j++) {
			struct finding *finding = lists[i]->items[j];

			lead_free(&finding->lead);
			free(finding->tasks);
			buffer_free(&finding->denied);
		}
		map_free(lists[i]);
	}
	findings->left_out = 0;
}
