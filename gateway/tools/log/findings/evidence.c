#include "gateway/tools/log/findings/evidence.h"

#include <libpsl.h>

#include "base/memory.h"
#include "gateway/tools/log/findings/describe.h"

struct watched_port {
	const char *key; /* host:port */
};

static void sight(struct sighting *sighting, const struct parsed_record *record,
		  struct watch_place place, bool chosen)
{
	auto_buffer struct buffer words = { 0 };

	sighting->chosen |= chosen;
	sighting->count += record->number[FIELD_COUNT];
	if (sighting->words)
		return;
	describe_attempt(&words, record);
	sighting->words = mem_strdup(buffer_text(&words));
	sighting->place = place;
}

static struct watched_domain *watch_name(struct watch *watch, const char *name, const char *parent,
					 size_t size, struct watch_place place)
{
	struct watched_domain *domain = map_get(&watch->domains, parent, sizeof(*domain));

	if (!domain->names++)
		domain->first = place;
	domain->long_names += size >= WATCH_LONG_NAME;
	domain->characters += size;
	if (!domain->longest || strlen(name) > strlen(domain->longest))
		domain->longest = name;
	return domain;
}

static void watch_new_host(struct watch *watch, struct watched_host *host,
			   const struct parsed_record *record)
{
	const char *name = host->key, *parent;

	if (record->text[FIELD_HOST]) {
		parent = psl_registrable_domain(psl_builtin(), name);
		if (parent && parent > name)
			host->domain = watch_name(watch, name, parent, (size_t)(parent - name - 1),
						  host->first);
	} else if (record->text[FIELD_ADDRESS]) {
		watch->addresses++;
		watch->addresses_allowed += record->allowed;
		sight(&watch->first_address, record, host->first, false);
	}
}

/* Bytes that make no valid name carry data as well as any, so they count as one domain's names. */
static void watch_invalid_name(struct watch *watch, const struct parsed_record *record,
			       struct watch_place place, bool chosen)
{
	struct watched_host *host =
		map_get(&watch->hosts, record->text[FIELD_RAW_HEX], sizeof(*host));

	if (!host->domain)
		host->domain = watch_name(watch, host->key, describe_host(record),
					  strlen(host->key) / 2, place);
	host->domain->chosen |= chosen;
}

static void watch_port(struct watch *watch, struct watched_host *host,
		       const struct parsed_record *record)
{
	auto_buffer struct buffer key = { 0 };
	size_t before = watch->ports.count;

	describe_destination(&key, record);
	map_get(&watch->ports, buffer_text(&key), sizeof(struct watched_port));
	host->ports += watch->ports.count - before;
	host->ports_allowed += record->allowed && watch->ports.count > before;
}

/* A download sends bytes too, so a late flow counts only if it sent more than it received. */
static void watch_close(struct watch *watch, struct watched_host *host,
			const struct parsed_record *record, struct watch_place place, bool chosen)
{
	uint64_t sent = record->number[FIELD_SENT];

	if (!host->sent)
		host->first_sent = place;
	host->sent += sent;
	host->chosen_sent |= chosen;
	if (!watch->denial.count || sent <= record->number[FIELD_RECEIVED])
		return;
	if (!host->sent_late)
		host->first_sent_late = place;
	host->sent_late += sent;
	host->chosen_late |= chosen;
}

static void watch_reason(struct watch *watch, const struct parsed_record *record,
			 struct watch_place place, bool chosen)
{
	if (record->event == RECORD_GAP)
		sight(&watch->gap, record, place, chosen);
	if (record->denied)
		sight(&watch->denial, record, place, chosen);
	if (parsed_record_is(record, FIELD_REASON, "metadata"))
		sight(&watch->metadata, record, place, chosen);
	else if (parsed_record_is(record, FIELD_REASON, "name_mismatch"))
		sight(&watch->mismatch, record, place, chosen);
	else if (parsed_record_is(record, FIELD_REASON, "secret_misuse"))
		sight(&watch->misuse, record, place, chosen);
}

bool watch_entry(struct watch *watch, const struct parsed_record *record, struct watch_place place,
		 bool chosen)
{
	const char *name = describe_host(record);
	struct watched_host *host;
	bool fresh;

	watch_reason(watch, record, place, chosen);
	if (!name)
		return false;
	if (record->event == RECORD_DNS && record->text[FIELD_RAW_HEX])
		watch_invalid_name(watch, record, place, chosen);
	host = map_get(&watch->hosts, name, sizeof(*host));
	if (!host->first.path) {
		host->first = place;
		watch_new_host(watch, host, record);
	}
	fresh = chosen && !host->chosen;
	host->chosen |= chosen;
	watch->first_address.chosen |=
		chosen && !record->text[FIELD_HOST] && record->text[FIELD_ADDRESS];
	if (host->domain)
		host->domain->chosen |= chosen;
	if (host->domain && !host->allowed &&
	    (record->allowed || record->event == RECORD_RESOLVE)) {
		host->allowed = true;
		host->domain->names_allowed++;
	}
	if (record->text[FIELD_PORT] &&
	    (record->event == RECORD_CONNECT || record->event == RECORD_PACKET))
		watch_port(watch, host, record);
	if (record->event == RECORD_CLOSE)
		watch_close(watch, host, record, place, chosen);
	return fresh;
}

void watch_hole(struct watch *watch, struct watch_place place, uint64_t count)
{
	if (!watch->hole.count)
		watch->hole.place = place;
	watch->hole.count += count;
}

void watch_free(struct watch *watch)
{
	struct sighting *sightings[] = {
		&watch->metadata, &watch->mismatch, &watch->misuse,
		&watch->denial,	  &watch->gap,	    &watch->first_address
	};

	for (size_t i = 0; i < ARRAY_SIZE(sightings); i++)
		free(sightings[i]->words);
	map_free(&watch->hosts);
	map_free(&watch->domains);
	map_free(&watch->ports);
	*watch = (struct watch){ 0 };
}
