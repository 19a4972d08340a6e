#include "gateway/tools/log/findings/fleet.h"

#include "base/memory.h"
#include "gateway/tools/log/findings/observe.h"
#include "gateway/tools/log/findings/thresholds.h"
#include "gateway/tools/log/read/read.h"

/* A forged log may have any number. */
#define GROUPS_MAX 40

static void take_back(struct profile *profile)
{
	while (profile->observation_count > profile->settled_observations)
		free(profile->observations[--profile->observation_count].words);
	leads_cut(&profile->leads, profile->settled_leads);
}

static void drop_watch(struct profile *profile)
{
	if (profile->watch)
		watch_free(profile->watch);
	free(take_pointer(&profile->watch));
}

static void clear(struct profile *profile)
{
	profile->settled_observations = profile->settled_leads = 0;
	take_back(profile);
	drop_watch(profile);
	leads_free(&profile->leads);
	free(profile->observations);
	free(profile->groups);
	free(profile->name);
	*profile = (struct profile){ profile->key };
}

struct profile *fleet_profile(struct fleet *fleet, const struct parsed_record *record, bool past)
{
	struct profile *profile =
		map_get(&fleet->profiles, record->text[FIELD_TASK_ID], sizeof(*profile));

	if (profile->past && !past)
		clear(profile);
	if (!profile->name) {
		profile->name = mem_strdup(record->text[FIELD_TASK]);
		profile->start = record->time;
		profile->past = past;
	}
	return profile;
}

/* The group's key is the two together. */
static void join(struct fleet *fleet, struct profile *profile, const char *grouping,
		 const char *value)
{
	auto_free char *key = mem_printf("%s%s", grouping, value);
	struct group *group;

	if (profile->group_count == GROUPS_MAX)
		return;
	group = map_get(&fleet->groups, key, sizeof(*group));
	if (!group->grouping)
		group->grouping = map_get(&fleet->groupings, grouping, sizeof(struct grouping));
	for (size_t i = 0; i < profile->group_count; i++)
		if (profile->groups[i]->grouping == group->grouping)
			return;
	profile->groups = mem_grow(profile->groups, profile->group_count, sizeof(struct group *));
	profile->groups[profile->group_count++] = group;
}

/* "web-build-*" of "web-build-41f2": up to the last word, if that has a digit. */
static void join_namesakes(struct fleet *fleet, struct profile *profile)
{
	size_t size = strlen(profile->name);
	auto_free char *stem = NULL;

	while (size && !strchr("-_./ ", profile->name[size - 1]))
		size--;
	if (!strpbrk(profile->name + size, "0123456789"))
		size = strlen(profile->name);
	stem = mem_printf("%.*s*", (int)size, profile->name);
	join(fleet, profile, "name ", stem);
}

void fleet_note(struct fleet *fleet, struct profile *profile, const struct parsed_record *record,
		struct watch_place place)
{
	auto_json json_t *labels = parsed_record_json(record, FIELD_LABELS);
	auto_free char *policy = NULL;
	const char *key;
	json_t *value;

	profile->with_programs |= record->text[FIELD_EXE] != NULL;
	json_object_foreach(labels, key, value) {
		auto_free char *grouping = mem_printf("%s=", key);

		if (json_is_string(value))
			join(fleet, profile, grouping, json_string_value(value));
	}
	if (record->event != RECORD_START || profile->has_start)
		return;
	profile->has_start = true;
	if (record->text[FIELD_POLICY_SHA256]) {
		policy = mem_printf("%.12s", record->text[FIELD_POLICY_SHA256]);
		join(fleet, profile, "policy ", policy);
	}
	join_namesakes(fleet, profile);
	profile->is_signed = record->text[FIELD_SIGNED];
	if (profile->is_signed)
		return;
	take_back(profile);
	fleet_add_observation(fleet, profile, FINDING_TAMPERING, "unsigned", "", NULL)->place =
		place;
	profile->settled_observations++;
}

struct watch *fleet_watch(struct profile *profile)
{
	if (!profile->watch)
		profile->watch = mem_alloc(sizeof(*profile->watch));
	return profile->watch;
}

static struct trait *get_trait(struct fleet *fleet, enum finding_kind kind, const char *prefix,
			       const char *subject, const char *variant)
{
	size_t size = strlen(prefix) + strlen(subject);
	auto_free char *key = mem_alloc(size + strlen(variant) + 3);
	struct trait *trait;

	key[0] = (char)('A' + kind);
	stpcpy(stpcpy(stpcpy(stpcpy(key + 1, prefix), subject), "\n"), variant);
	trait = map_get(&fleet->traits, key, sizeof(*trait) + size + 1);
	if (!trait->variant) {
		trait->kind = kind;
		trait->variant = trait->key + size + 2;
		memcpy(trait->subject, key + 1, size);
	}
	return trait;
}

struct observation *fleet_add_observation(struct fleet *fleet, struct profile *profile,
					  enum finding_kind kind, const char *subject,
					  const char *variant, const char *zone)
{
	struct trait *trait = get_trait(fleet, kind, "", subject, variant);
	size_t count = profile->observation_count++;

	if (zone && !trait->zone)
		trait->zone = get_trait(fleet, kind, "*.", zone, variant);
	profile->observations =
		mem_resize(profile->observations, count + 1, sizeof(struct observation));
	profile->observations[count] =
		(struct observation){ trait, profile, .amount = 1, .chosen = true };
	return &profile->observations[count];
}

void fleet_observe(struct fleet *fleet, struct profile *profile, bool settled)
{
	if (!profile->watch)
		return;
	take_back(profile);
	observe_task(fleet, profile);
	thresholds_weigh_gaps(&profile->leads, profile->watch);
	if (!fleet_has_baseline(fleet))
		thresholds_weigh_conduct(&profile->leads, profile->watch,
					 fleet->large_upload ? fleet->large_upload
							     : THRESHOLD_LARGE_UPLOAD);
	if (!settled)
		return;
	profile->settled_observations = profile->observation_count;
	profile->settled_leads = profile->leads.count;
	drop_watch(profile);
}

void fleet_add_lead(struct profile *profile, struct lead lead)
{
	take_back(profile);
	leads_add(&profile->leads, lead);
	profile->settled_leads++;
}

static void learn_entry(void *context, const struct parsed_record *record)
{
	struct fleet *fleet = context;
	struct profile *profile = fleet_profile(fleet, record, true);
	struct watch_place place = { "", record->line_number, record->time };

	fleet_note(fleet, profile, record, place);
	watch_entry(fleet_watch(profile), record, place, false);
	if (record->event == RECORD_END)
		fleet_observe(fleet, profile, true);
}

int fleet_learn(struct fleet *fleet, const struct strings *paths, struct error *err)
{
	struct log_reader reader = { learn_entry, .context = fleet, .order = LOG_BY_TIME,
				     .progress = true };

	if (log_read(&reader, paths, err) < 0)
		return -1;
	for (size_t i = 0; i < fleet->profiles.count; i++)
		fleet_observe(fleet, fleet->profiles.items[i], true);
	return log_tally_check(&reader.tally, err);
}

size_t fleet_count_past(const struct fleet *fleet)
{
	size_t count = 0;

	for (size_t i = 0; i < fleet->profiles.count; i++)
		count += ((const struct profile *)fleet->profiles.items[i])->past;
	return count;
}

bool profile_has_label(const struct profile *profile, const char *label)
{
	for (size_t i = 0; i < profile->group_count; i++)
		if (strcmp(profile->groups[i]->key, label) == 0)
			return true;
	return false;
}

void fleet_free(struct fleet *fleet)
{
	for (size_t i = 0; i < fleet->profiles.count; i++)
		clear(fleet->profiles.items[i]);
	for (size_t i = 0; i < fleet->traits.count; i++)
		free(((struct trait *)fleet->traits.items[i])->users);
	for (size_t i = 0; i < fleet->groups.count; i++)
		free(((struct group *)fleet->groups.items[i])->members);
	free(fleet->all.members);
	map_free(&fleet->profiles);
	map_free(&fleet->traits);
	map_free(&fleet->groups);
	map_free(&fleet->groupings);
}
