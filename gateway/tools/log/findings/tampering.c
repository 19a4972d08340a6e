#include "gateway/tools/log/findings/tampering.h"

/* Kills are routine from so many, if they span half of the fleet's history. */
#define KILLED_MIN 6
/* So many logs that stop in the last fiftieth of that history were copied while they grew. */
#define RUNNING_MIN 3
#define RUNNING_PART 50

struct lead tampering_lead(enum verify_status status, struct profile *task,
			   struct watch_place place, const char *evidence)
{
	bool no_end = status == VERIFY_CUT && task;

	return (struct lead){
		no_end ? FINDING_MISSING_END : FINDING_TAMPERING,
		SEVERITY_HIGH,
		VERIFY_STATUS_COUNT - status,
		task,
		place,
		"unknown",
		true,
		.subject = mem_strdup(verify_status_names[status]),
		.evidence = mem_printf("%s: %s", verify_status_names[status], evidence),
		.threshold = mem_strdup(no_end ? "a task that has no end and does not run"
					       : "any log that `outgate log verify` fails"),
	};
}

void tampering_gather(const struct verifier *verifier, const struct fleet *fleet,
		      struct leads *leads)
{
	for (size_t i = 0; i < verifier->pieces.count; i++) {
		const struct verify_piece *piece = verifier->pieces.items[i];
		struct profile *task;
		struct lead *lead;

		if (piece->status <= (piece->task ? VERIFY_CUT : VERIFY_RUNNING))
			continue;
		task = piece->task ? map_find(&fleet->profiles, piece->task->key) : NULL;
		lead = leads_add(leads,
				 tampering_lead(piece->status, task,
						(struct watch_place){ piece->path, piece->bad_line,
								      task ? task->start : 0 },
						piece->detail));
		lead->variant = task ? NULL : mem_strdup(piece->path);
	}
}

/* Logs without an end. */
struct unended {
	size_t count, first, last; /* by their tasks' order */
};

void tampering_weigh_ends(const struct fleet *fleet, struct leads *leads)
{
	const struct group *all = &fleet->all;
	int64_t newest = all->members[all->size - 1]->start;
	int64_t lately = newest - (newest - all->members[0]->start) / RUNNING_PART;
	auto_free bool *suspect = mem_alloc(all->size * sizeof(*suspect));
	struct unended killed = { .first = all->size };
	size_t running = 0;

	for (size_t i = 0; i < leads->count; i++) {
		const struct lead *lead = &leads->items[i];

		if (!lead->task)
			continue;
		if (lead->kind != FINDING_MISSING_END) {
			suspect[lead->task->order] |= lead->severity == SEVERITY_HIGH;
		} else if (lead->place.time >= lately) {
			running++;
		} else {
			killed.count++;
			killed.first = MIN(killed.first, lead->task->order);
			killed.last = MAX(killed.last, lead->task->order);
		}
	}
	for (size_t i = 0; i < leads->count; i++) {
		struct lead *lead = &leads->items[i];
		bool common =
			killed.count >= KILLED_MIN && (killed.last - killed.first) * 2 >= all->size;

		if (!lead->task || lead->kind != FINDING_MISSING_END ||
		    suspect[lead->task->order] ||
		    !(common ||
		      (lead->place.time >= lately && running >= RUNNING_MIN && lately < newest)))
			continue;
		lead->severity = SEVERITY_MEDIUM;
		lead->usual = mem_printf(
			"Of %zu tasks, %zu have no end and were among the last to write, as in a copy of running tasks, and %zu stopped earlier",
			all->size - all->past, running, killed.count);
	}
}
