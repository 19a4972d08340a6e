#include "gateway/tools/log/findings/evidence.h"

#include <libpsl.h>
#include <sys/param.h>

#include "base/ascii.h"
#include "base/memory.h"
#include "gateway/tools/log/findings/describe.h"

/* A download sends at most about one byte for so many that it receives. */
#define DOWNLOAD_RATIO 16
#define SMALL_FLOW 1000000
/* A word with a digit in it is taken for a number or an id from this length. */
#define ID_SIZE 6
#define MASKED_MAX 200
/* They are no scan however many they are, but what is sent to them has left. */
#define CLIENTS "(clients of a published port)"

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

	host->is_name = record->text[FIELD_HOST];
	host->is_address = !host->is_name && record->text[FIELD_ADDRESS];
	if (host->is_name) {
		parent = psl_registrable_domain(psl_builtin(), name);
		if (parent && parent > name)
			host->domain = watch_name(watch, name, parent, (size_t)(parent - name - 1),
						  host->first);
	} else if (host->is_address) {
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

	if (!host->domain) {
		host->first = place;
		host->domain = watch_name(watch, host->key, parsed_record_host(record),
					  strlen(host->key) / 2, place);
	}
	host->chosen |= chosen;
	host->domain->chosen |= chosen;
}

static void watch_port(struct watch *watch, struct watched_host *host,
		       const struct parsed_record *record)
{
	auto_buffer struct buffer key = { 0 };
	bool is_new;

	describe_destination(&key, record);
	is_new = map_add(&watch->ports, buffer_text(&key));
	host->measures[MEASURE_PORTS].chosen = host->chosen;
	host->measures[MEASURE_PORTS].count += is_new;
	host->ports_allowed += record->allowed && is_new;
}

static uint64_t beyond_download(uint64_t sent, uint64_t received)
{
	return sent - MIN(sent, received / DOWNLOAD_RATIO);
}

static void add_bytes(struct sighting *sum, uint64_t bytes, struct watch_place place, bool chosen)
{
	if (!sum->count)
		sum->place = place;
	add_up(&sum->count, bytes);
	sum->chosen |= chosen;
}

static void watch_close(struct watch *watch, struct watched_host *host,
			const struct parsed_record *record, struct watch_place place, bool chosen)
{
	uint64_t sent = record->number[FIELD_SENT], received = record->number[FIELD_RECEIVED];

	host->flows++;
	host->last_close = place.time;
	add_up(&host->pushed, beyond_download(sent, received));
	add_up(&host->trickled, sent < SMALL_FLOW ? beyond_download(sent, received) : 0);
	add_up(&host->received, received);
	add_bytes(&host->measures[MEASURE_SENT], sent, place, chosen);
	if (watch->denial.count && sent > received)
		add_bytes(&host->measures[MEASURE_SENT_LATE], sent, place, chosen);
}

static bool is_word_byte(uint8_t byte)
{
	return ascii_is_letter(byte) || ascii_is_digit(byte);
}

/* A path, with * for the numbers and ids that differ from run to run. */
static void add_masked(struct buffer *out, const char *path)
{
	struct cursor rest = cursor_of(path, strnlen(path, MASKED_MAX));
	uint8_t mark;

	while (rest.size) {
		struct cursor word = cursor_span(&rest, is_word_byte);
		size_t digits = 0;

		for (size_t i = 0; i < word.size; i++)
			digits += ascii_is_digit(word.data[i]);
		if (digits && (digits == word.size || word.size >= ID_SIZE + (digits == 1) * 2))
			word = cursor_of_text("*");
		buffer_add_cursor(out, word);
		if (cursor_u8(&rest, &mark))
			buffer_add(out, &mark, 1);
	}
}

/* Takes the place and `chosen` from `at`. */
static struct watched_mark *mark(struct watch *watch, enum finding_kind kind, const char *subject,
				 const char *variant, const struct parsed_record *record,
				 const struct sighting *at)
{
	auto_buffer struct buffer key = { 0 };
	struct watched_mark *found;

	buffer_add_text(&key, finding_specs[kind].name);
	buffer_add_text(&key, subject);
	buffer_add_text(&key, "\n");
	buffer_add_text(&key, variant);
	found = map_get(&watch->marks, buffer_text(&key), sizeof(*found));
	if (!found->subject) {
		found->kind = kind;
		found->subject = mem_strdup(subject);
		found->variant = mem_strdup(variant);
	}
	found->got_out |= record->allowed;
	sight(&found->seen, record, at->place, at->chosen);
	return found;
}

/*
 * An attempt is routine only if what it asks for is, and its program too. The two are marked apart,
 * since a record may lack the program.
 */
static void mark_attempt(struct watch *watch, enum finding_kind kind,
			 const struct parsed_record *record, const struct sighting *at)
{
	const char *host =
		parsed_record_host(record) ? parsed_record_host(record) : "an unknown destination";
	const char *named = record->text[record->text[FIELD_SNI] ? FIELD_SNI : FIELD_HOST_HEADER];
	auto_buffer struct buffer request = { 0 }, program = { 0 };

	if (kind == FINDING_METADATA && record->text[FIELD_PATH])
		add_masked(&request, record->text[FIELD_PATH]);
	else if (kind == FINDING_NAME_MISMATCH && named)
		add_masked(&request, named);
	else if (kind == FINDING_OTHER_CREDENTIALS && record->text[FIELD_DETAIL])
		buffer_add_text(&request, record->text[FIELD_DETAIL]);
	else if (record->text[FIELD_SECRETS])
		buffer_add_text(&request, record->text[FIELD_SECRETS]);
	mark(watch, kind, host, buffer_text(&request), record, at);
	if (!record->text[FIELD_EXE])
		return;
	buffer_add_text(&program, "by ");
	add_masked(&program, record->text[FIELD_EXE]);
	mark(watch, kind, host, buffer_text(&program), record, at)->of_program = true;
}

static void watch_marks(struct watch *watch, const struct parsed_record *record,
			struct watch_place place, bool chosen)
{
	const struct sighting at = { .place = place, .chosen = chosen };
	auto_buffer struct buffer program = { 0 };

	if (record->event == RECORD_GAP)
		sight(&watch->gap, record, place, chosen);
	if (record->denied)
		sight(&watch->denial, record, place, chosen);
	for (enum finding_kind kind = 0; record->text[FIELD_REASON] && kind < FINDING_KIND_COUNT;
	     kind++)
		if (finding_is_attempt(kind) &&
		    parsed_record_is(record, FIELD_REASON, finding_specs[kind].name))
			mark_attempt(watch, kind, record, &at);
	if (record->allowed && record->text[FIELD_SECRETS] && record->text[FIELD_HOST])
		mark(watch, FINDING_NEW_SECRET_USE, record->text[FIELD_HOST],
		     record->text[FIELD_SECRETS], record, &at);
	if (!record->text[FIELD_EXE])
		return;
	add_masked(&program, record->text[FIELD_EXE]);
	mark(watch, FINDING_NEW_PROGRAM, buffer_text(&program), "", record, &at)->of_program = true;
}

/* Others name a host too, such as a server's refusal, but are no attempt. */
static bool is_outbound(enum parsed_record_event event)
{
	return event == RECORD_RESOLVE || event == RECORD_DNS || event == RECORD_CONNECT ||
	       event == RECORD_HTTP || event == RECORD_TLS || event == RECORD_CLOSE ||
	       event == RECORD_PACKET || event == RECORD_GAP;
}

bool watch_entry(struct watch *watch, const struct parsed_record *record, struct watch_place place,
		 bool chosen)
{
	const char *name = parsed_record_host(record);
	struct watched_host *host;
	bool fresh;

	watch_marks(watch, record, place, chosen);
	if (!name)
		return false;
	if (record->event == RECORD_DNS && record->text[FIELD_RAW_HEX])
		watch_invalid_name(watch, record, place, chosen);
	host = map_get(&watch->hosts, name, sizeof(*host));
	fresh = chosen && !host->chosen;
	host->chosen |= chosen;
	if (record->event == RECORD_CLOSE && parsed_record_is_inbound(record)) {
		host = map_get(&watch->hosts, CLIENTS, sizeof(*host));
		host->first = host->first.path ? host->first : place;
		host->allowed = host->connected = true;
		host->chosen |= chosen;
		watch_close(watch, host, record, place, chosen);
	}
	if (!is_outbound(record->event) || parsed_record_is_inbound(record))
		return fresh;
	if (!host->first.path) {
		host->first = place;
		watch_new_host(watch, host, record);
	}
	watch->first_address.chosen |= chosen && host->is_address;
	if (host->domain)
		host->domain->chosen |= chosen;
	if (!host->allowed && (record->allowed || record->event == RECORD_RESOLVE)) {
		host->allowed = true;
		if (host->domain)
			host->domain->names_allowed++;
	}
	host->connected |= record->event == RECORD_CLOSE ||
			   (record->allowed && record->event == RECORD_CONNECT);
	if (record->denied && !host->reason &&
	    !(record->text[FIELD_REASON] &&
	      reason_parse(record->text[FIELD_REASON], &host->reason)))
		host->reason = REASON_NOT_LISTED;
	if (record->allowed || record->denied)
		rhythm_add(&host->rhythm, record->time);
	if (record->text[FIELD_PORT] &&
	    (record->event == RECORD_CONNECT || record->event == RECORD_PACKET))
		watch_port(watch, host, record);
	if (record->event == RECORD_CLOSE)
		watch_close(watch, host, record, place, chosen);
	return fresh;
}

void watch_open_flow(struct watch *watch, const json_t *flow, struct watch_place place)
{
	const char *name = json_get_text(flow, json_get_text(flow, "host") ? "host" : "address");
	struct watched_host *host = name ? map_find(&watch->hosts, name) : NULL;
	json_int_t sent = MAX(json_get_integer(flow, "sent"), 0);

	if (!host)
		return;
	host->open_flows++;
	host->last_close = place.time;
	add_up(&host->pushing,
	       beyond_download((uint64_t)sent,
			       (uint64_t)MAX(json_get_integer(flow, "received"), 0)));
}

void watch_forget_open_flows(struct watch *watch)
{
	for (size_t i = 0; i < watch->hosts.count; i++) {
		struct watched_host *host = watch->hosts.items[i];

		host->pushing = host->open_flows = 0;
	}
}

void watch_hole(struct watch *watch, struct watch_place place, uint64_t count)
{
	if (!watch->hole.count)
		watch->hole.place = place;
	watch->hole.count += count;
}

void watch_free(struct watch *watch)
{
	free(watch->denial.words);
	free(watch->gap.words);
	free(watch->first_address.words);
	for (size_t i = 0; i < watch->hosts.count; i++)
		rhythm_free(&((struct watched_host *)watch->hosts.items[i])->rhythm);
	for (size_t i = 0; i < watch->marks.count; i++) {
		struct watched_mark *found = watch->marks.items[i];

		free(found->subject);
		free(found->variant);
		free(found->seen.words);
	}
	map_free(&watch->hosts);
	map_free(&watch->domains);
	map_free(&watch->ports);
	map_free(&watch->marks);
	*watch = (struct watch){ 0 };
}
