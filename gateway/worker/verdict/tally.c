#include "gateway/worker/verdict/tally.h"

#include "base/memory.h"

#define UNAUTHORIZED 401

struct tally_reached *tally_reach(struct tally *tally, const char *target, uint64_t sent,
				  uint64_t received, const char *error)
{
	size_t i = 0;

	while (i < tally->reached_count && strcmp(tally->reached[i].target, target) != 0)
		i++;
	if (i == TALLY_MAX)
		return NULL;
	if (i == tally->reached_count)
		tally->reached[tally->reached_count++].target = mem_strdup(target);
	tally->reached[i].error = error;
	tally->reached[i].flows++;
	tally->reached[i].sent += sent;
	tally->reached[i].received += received;
	return &tally->reached[i];
}

void tally_explain(struct tally_reached *entry, char *cause)
{
	free(entry->cause);
	entry->cause = cause;
}

void tally_unresolved(struct tally *tally, const char *name, char *cause)
{
	size_t i = 0;

	while (i < tally->unresolved_count && strcmp(tally->unresolved[i].name, name) != 0)
		i++;
	if (i < tally->unresolved_count || i == TALLY_MAX)
		free(cause);
	else
		tally->unresolved[tally->unresolved_count++] =
			(struct tally_unresolved){ mem_strdup(name), cause };
}

struct tally_denied *tally_deny(struct tally *tally, const char *target, enum reason reason,
				const char *variant, uint64_t count)
{
	struct tally_denied *entry = tally->refused;
	size_t variants = 0;

	tally->denied += count;
	for (; entry < tally->refused + tally->refused_count; entry++) {
		if (entry->reason == reason && strcmp(entry->target, target) == 0 &&
		    (strcmp(entry->variant, variant) == 0 || ++variants == TALLY_VARIANTS_MAX)) {
			entry->count += count;
			return NULL;
		}
	}
	if (tally->refused_count >= TALLY_MAX && tally->reason_listed[reason])
		return NULL;
	tally->reason_listed[reason] = true;
	tally->refused_count++;
	*entry = (struct tally_denied){ mem_strdup(target), mem_strdup(variant), .reason = reason,
					.count = count };
	return entry;
}

static struct tally_response *find_response(struct tally *tally, const char *target,
					    unsigned int status)
{
	for (size_t i = 0; i < tally->response_count; i++)
		if (tally->responses[i].status == status &&
		    strcmp(tally->responses[i].target, target) == 0)
			return &tally->responses[i];
	return NULL;
}

void tally_response(struct tally *tally, const char *target, unsigned int status, bool is_challenge)
{
	struct tally_response *entry = find_response(tally, target, status);

	if (!entry && tally->response_count >=
			      (status == UNAUTHORIZED ? ARRAY_SIZE(tally->responses) : TALLY_MAX))
		return;
	if (!entry) {
		entry = &tally->responses[tally->response_count++];
		*entry = (struct tally_response){ mem_strdup(target), status };
	}
	entry->count++;
	entry->challenges += is_challenge;
}

void tally_overcome(struct tally *tally, const char *target)
{
	struct tally_response *entry = find_response(tally, target, UNAUTHORIZED);

	if (entry && entry->challenges) {
		entry->challenges--;
		entry->count--;
	}
}

static void describe_responses(const struct tally *tally, struct record *record)
{
	record_begin_array(record, "responses");
	for (size_t i = 0; i < tally->response_count; i++) {
		auto_record struct record item = { 0 };

		record_text(&item, "target", tally->responses[i].target);
		record_number(&item, "status", tally->responses[i].status);
		record_number(&item, "count", tally->responses[i].count);
		if (tally->responses[i].count)
			record_item_object(record, &item);
	}
	record_end_array(record);
}

void tally_describe_totals(const struct tally *tally, struct record *record)
{
	auto_record struct record totals = { 0 };

	record_number(&totals, "allowed", tally->allowed);
	record_number(&totals, "denied", tally->denied);
	record_number(&totals, "flows", tally->flows);
	record_number(&totals, "sent", tally->sent);
	record_number(&totals, "received", tally->received);
	record_object(record, "totals", &totals);
}

void tally_describe_lists(const struct tally *tally, struct record *record)
{
	describe_responses(tally, record);
	record_begin_array(record, "reached");
	for (size_t i = 0; i < tally->reached_count; i++) {
		auto_record struct record item = { 0 };

		record_text(&item, "target", tally->reached[i].target);
		record_text(&item, "error", tally->reached[i].error);
		record_text(&item, "cause", tally->reached[i].cause);
		if (tally->reached[i].failed)
			record_number(&item, "failed", tally->reached[i].failed);
		record_number(&item, "flows", tally->reached[i].flows);
		record_number(&item, "sent", tally->reached[i].sent);
		record_number(&item, "received", tally->reached[i].received);
		record_item_object(record, &item);
	}
	record_end_array(record);

	record_begin_array(record, "denied");
	for (size_t i = 0; i < tally->refused_count; i++) {
		auto_record struct record item = { 0 };

		record_text(&item, "target", tally->refused[i].target);
		record_text(&item, "reason", reason_name(tally->refused[i].reason));
		record_text(&item, "missing", tally->refused[i].missing);
		record_text(&item, "cure", tally->refused[i].cure);
		record_number(&item, "count", tally->refused[i].count);
		record_item_object(record, &item);
	}
	record_end_array(record);

	record_begin_array(record, "unresolved");
	for (size_t i = 0; i < tally->unresolved_count; i++) {
		auto_record struct record item = { 0 };

		record_text(&item, "target", tally->unresolved[i].name);
		record_text(&item, "cause", tally->unresolved[i].cause);
		record_item_object(record, &item);
	}
	record_end_array(record);
}
