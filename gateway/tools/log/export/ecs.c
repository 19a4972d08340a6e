/* Elastic Common Schema. What it has no field for goes under `outgate`. */

#include "gateway/tools/log/export/export.h"
#include "gateway/tools/log/export/mapped_record.h"
#include "gateway/tools/log/read/timestamp.h"

#define ECS_VERSION "8.17.0"

static const struct {
	const char *category, *type, *protocol;
} kinds[ENTRY_UNKNOWN + 1] = {
	[ENTRY_START] = { "process", "start" },
	[ENTRY_RESOLVE] = { "network", "protocol", "dns" },
	[ENTRY_DNS] = { "network", "protocol", "dns" },
	[ENTRY_CONNECT] = { "network", "connection" },
	[ENTRY_HTTP] = { "network", "protocol", "http" },
	[ENTRY_TLS] = { "network", "protocol", "tls" },
	[ENTRY_CLOSE] = { "network", "end" },
	[ENTRY_PACKET] = { "network", "connection" },
	[ENTRY_POLICY] = { "configuration", "change" },
	[ENTRY_GAP] = { "network", "info" },
	[ENTRY_CHECKPOINT] = { "process", "info" },
	[ENTRY_END] = { "process", "end" },
	[ENTRY_UNKNOWN] = { "network", "info" },
};

static const struct document_move common_moves[] = {
	{ FIELD_EVENT, "event.action" },
	{ FIELD_SEQ, "event.sequence" },
	{ FIELD_REASON, "event.reason" },
	{ FIELD_RULE, "rule.name" },
	{ FIELD_HOST, "destination.domain" },
	{ FIELD_ADDRESS, "destination.ip" },
	{ FIELD_PORT, "destination.port" },
	{ FIELD_SOURCE_ADDRESS, "source.nat.ip" },
	{ FIELD_SOURCE_PORT, "source.nat.port" },
	{ FIELD_SENT, "source.bytes" },
	{ FIELD_RECEIVED, "destination.bytes" },
	{ FIELD_SNI, "tls.client.server_name" },
	{ FIELD_METHOD, "http.request.method" },
	{ FIELD_PATH, "url.path" },
	{ FIELD_ERROR, "error.code" },
	{ FIELD_COMMAND, "process.args" },
	{ FIELD_EXIT, "process.exit_code" },
	{ FIELD_VERSION, "observer.version" },
	{ FIELD_NODE, "observer.hostname" },
	{ 0 },
};

static const struct document_move dns_moves[] = {
	{ FIELD_HOST, "dns.question.name" },
	{ FIELD_TYPE, "dns.question.type" },
	{ FIELD_RCODE, "dns.response_code" },
	{ FIELD_ADDRESSES, "dns.resolved_ip" },
	{ 0 },
};

static void set_event(struct document *document, const struct entry *entry)
{
	auto_free char *id =
		mem_printf("%s-%s", entry->text[FIELD_TASK_ID], entry->text[FIELD_SEQ]);
	const char *verdict = entry->allowed ? "allowed" : entry->denied ? "denied" : NULL;
	uint64_t nanoseconds;

	document_set_text(document, "event.kind", "event");
	document_set(document, "event.category", json_pack("[s]", kinds[entry->event].category));
	document_set(document, "event.type",
		     json_pack("[s s*]", kinds[entry->event].type, verdict));
	if (verdict || entry->event == ENTRY_CLOSE)
		document_set_text(document, "event.outcome",
				  entry->denied || entry->text[FIELD_ERROR] ? "failure"
									    : "success");
	document_set(document, "event.id", json_of_text(id));
	document_set_text(document, "event.module", "outgate");
	document_set_text(document, "event.dataset", "outgate.log");
	if (entry->text[FIELD_LAST_TIME])
		document_set_text(document, "event.end", moment_format(entry->last_time).text);
	if (entry->text[FIELD_DURATION_MS] &&
	    !__builtin_mul_overflow(entry->number[FIELD_DURATION_MS], 1000000, &nanoseconds))
		document_set_number(document, "event.duration", nanoseconds);
}

static void set_network(struct document *document, const struct entry *entry)
{
	const char *host = entry->text[FIELD_HOST];
	char digits[sizeof("255")];
	const char *transport;
	uint64_t number;

	document_set_text(document, "network.direction", "egress");
	document_set_text(document, "network.protocol", kinds[entry->event].protocol);
	document_set(document, "destination.address",
		     entry_json(entry, host ? FIELD_HOST : FIELD_ADDRESS));
	if (entry->event == ENTRY_HTTP)
		document_set(document, "url.domain", entry_json(entry, FIELD_HOST));
	if (entry->event == ENTRY_CLOSE)
		document_set_number(document, "network.bytes",
				    entry->number[FIELD_SENT] + entry->number[FIELD_RECEIVED]);
	transport = document_protocol(entry, &number);
	if (!transport)
		return;
	snprintf(digits, sizeof(digits), "%u", (uint8_t)number);
	document_set_text(document, "network.iana_number", digits);
	if (strcmp(transport, digits) != 0)
		document_set_text(document, "network.transport", transport);
}

/* A dot in a key would make an object of it, and labels must be flat. */
static json_t *flatten_labels(json_t *labels)
{
	json_t *flat = json_object_size(labels) ? json_object() : NULL, *value;
	const char *key;

	json_object_foreach(labels, key, value) {
		auto_free char *name = mem_strdup(key);

		for (char *dot = name; (dot = strchr(dot, '.'));)
			*dot = '_';
		json_object_set(flat, name, value);
	}
	return flat;
}

/* Elasticsearch cannot index a list of lists as it is, nor labels whose keys clash at a dot. */
static void tame_rest(json_t *rest)
{
	json_t *ceilings = json_object_get(rest, "ceilings");
	auto_free char *text = ceilings ? json_dumps(ceilings, JSON_COMPACT) : NULL;

	if (text)
		json_object_set_new(rest, "ceilings", json_string(text));
	json_object_del(rest, "labels");
}

static void add_entry(struct buffer *out, const struct entry *entry, const struct filter_task *task)
{
	struct document document = document_start(entry);

	document_set_text(&document, "@timestamp", moment_format(entry->time).text);
	document_set_text(&document, "ecs.version", ECS_VERSION);
	set_event(&document, entry);
	document_set(&document, "observer",
		     json_pack("{ss ss sO*}", "product", "outgate", "type", "proxy", "hostname",
			       task->node));
	document_set(&document, "labels", flatten_labels(task->labels));
	if (strcmp(kinds[entry->event].category, "network") == 0)
		set_network(&document, entry);
	if (entry->event == ENTRY_DNS || entry->event == ENTRY_RESOLVE) {
		document_set_text(&document, "dns.type",
				  entry->event == ENTRY_DNS ? "answer" : "query");
		document_set(&document, "dns.answers", document_answers(&document, "data"));
		document_move(&document, dns_moves);
	}
	document_move(&document, common_moves);
	tame_rest(document.rest);
	document_finish(&document, "outgate", out);
}

const struct export_format export_ecs = { "ecs", "\n", NULL, add_entry };
