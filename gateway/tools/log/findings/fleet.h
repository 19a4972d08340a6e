/*
 * All the tasks that were read, each reduced to a profile: the groups that it belongs to, and an
 * observation for each trait that it showed. A trait is one thing that tasks may do, such as
 * "uploads to cache.example" or "runs /usr/bin/curl".
 */
#pragma once

#include "base/memory.h"
#include "gateway/tools/log/findings/evidence.h"

/* With fewer tasks there is no baseline. */
#define FLEET_MIN 30

struct trait {
	const char *key;
	enum finding_kind kind;
	const char *variant;
	bool of_program;
	struct trait *zone; /* the same for "*.ZONE", if the subject is a name in one */
	size_t uses, hosts; /* by tasks; for a zone, of the hosts in it, and their number */
	struct observation **users; /* see baseline_build() */
	size_t user_count;
	char subject[];
};

struct observation {
	struct trait *trait;
	struct profile *task;
	struct watch_place place;
	uint64_t amount; /* what is compared: bytes, characters, ports; 1 for what just happens */
	uint64_t count, more; /* for the words; explain.c shows what they are for each kind */
	int64_t last; /* of an upload: when it ended */
	char *words; /* an example; may be NULL */
	bool got_out, chosen;
	bool minor; /* it is compared with, but another of the task's is judged in its place */
	bool one_way; /* of a destination: it took more than it gave */
	bool unusual; /* of a denied destination: the task's peers are not denied it */
};

/* The tasks that share a label, a policy or the stem of a name. */
struct group {
	const char *key; /* "team=web" */
	struct grouping *grouping; /* NULL for the whole fleet */
	struct profile **members; /* see baseline_build() */
	size_t size, past, with_programs;
	struct usage *usage; /* of the trait that is being judged */
	size_t tally; /* scratch */
};

/* A way to divide the fleet: the key of a label, the policy or the name. */
struct grouping {
	const char *key;
	double likeness; /* how much better than the fleet its groups predict what their tasks do */
	double sum, weight; /* scratch */
};

struct profile {
	const char *key; /* its task_id */
	char *name;
	int64_t start;
	size_t order; /* by time */
	bool past; /* from --baseline: it is compared with, but not judged */
	bool chosen; /* a filter chose one of its records */
	bool named; /* by --task, or there is none */
	bool is_signed; /* its start says so */
	bool has_start, with_programs;
	struct group **groups;
	size_t group_count;
	struct watch *watch; /* until it is settled */
	struct observation *observations;
	size_t observation_count, settled_observations;
	struct leads leads; /* that need no baseline */
	size_t settled_leads;
	const struct observation *use; /* of the trait that is being judged; may be NULL */
	uint32_t routine_kinds; /* a bit for each kind of which it shows a habit */
	size_t findings;
	size_t urgency; /* how many findings rank no higher than its first; 0 if it has none */
};

/* Zeroed is empty. */
struct fleet {
	struct map profiles, traits, groups, groupings;
	struct group all;
	uint64_t large_upload; /* bytes; 0 for the default */
};

/* The profile of the record's task. A task that was of the past starts afresh if it is not. */
struct profile *fleet_profile(struct fleet *fleet, const struct parsed_record *record, bool past);

/* For every record of the task. */
void fleet_note(struct fleet *fleet, struct profile *profile, const struct parsed_record *record,
		struct watch_place place);

/* The task's evidence, which fleet_observe() turns into observations and leads. */
struct watch *fleet_watch(struct profile *profile);

/* Unless it is `settled`, the next call takes back what this one has added. */
void fleet_observe(struct fleet *fleet, struct profile *profile, bool settled);

/* Adds one for good, and takes its strings. */
void fleet_add_lead(struct profile *profile, struct lead lead);

/* Valid until the next for this task. The subject's `zone` may be NULL. */
struct observation *fleet_add_observation(struct fleet *fleet, struct profile *profile,
					  enum finding_kind kind, const char *subject,
					  const char *variant, const char *zone);

static inline bool fleet_has_baseline(const struct fleet *fleet)
{
	return fleet->profiles.count >= FLEET_MIN;
}

/* Reads earlier logs, whose tasks are then of the past. Call it before any others are added. */
must_check int fleet_learn(struct fleet *fleet, const struct strings *paths, struct error *err);
size_t fleet_count_past(const struct fleet *fleet);

/* `label` is KEY=VALUE. */
bool profile_has_label(const struct profile *profile, const char *label);

void fleet_free(struct fleet *fleet);
