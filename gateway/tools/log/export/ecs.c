/* Elastic Common Schema. What it has no field for goes under `outgate`. */

#include "base/timestamp.h"
#include "gateway/tools/log/export/export.h"
#include "gateway/tools/log/export/mapped_record.h"

#define ECS_VERSION "8.17.0"

static const struct {
	const char *category, *type, *protocol;
} kinds[RECORD_UNKNOWN + 1] = {
	[RECORD_START] = { "process", "start" },
	[RECORD_RESOLVE] = { "network", "protocol", "dns" },
	[RECORD_DNS] = { "network", "protocol", "dns" },
	[RECORD_CONNECT] = { "network", "connection" },
	[RECORD_HTTP] = { "network", "protocol", "http" },
	[RECORD_RESPONSE] = { "network", "protocol", "http" },
	[RECORD_SECRET] = { "configuration", "change" },
	[RECORD_TLS] = { "network", "protocol", "tls" },
	[RECORD_CLOSE] = { "network", "end" },
	[RECORD_PACKET] = { "network", "connection" },
	[RECORD_INBOUND] = { "network", "connection" },
	[RECORD_POLICY] = { "configuration", "change" },
	[RECORD_QUESTION] = { "network", "info" },
	[RECORD_APPROVAL] = { "configuration", "change" },
	[RECORD_EXEC] = { "process", "start" },
	[RECORD_EXEC_END] = { "process", "end" },
	[RECORD_GAP] = { "network", "info" },
	[RECORD_CHECKPOINT] = { "process", "info" },
	[RECORD_END] = { "process", "end" },
	[RECORD_UNKNOWN] = { "network", "info" },
};

static const struct mapped_record_move common_moves[] = {
	{ FIELD_EVENT, "event.action" },
	{ FIELD_SEQ, "event.sequence" },
	{ FIELD_REASON, "event.reason" },
	{ FIELD_WHY, "event.reason" },
	{ FIELD_BY, "user.name" },
	{ FIELD_RULE, "rule.name" },
	{ FIELD_HOST, "destination.domain" },
	{ FIELD_PORT, "destination.port" },
	{ FIELD_SNI, "tls.client.server_name" },
	{ FIELD_METHOD, "http.request.method" },
	{ FIELD_STATUS, "http.response.status_code" },
	{ FIELD_PATH, "url.path" },
	{ FIELD_ERROR, "error.code" },
	{ FIELD_COMMAND, "process.args" },
	{ FIELD_EXIT, "process.exit_code" },
	{ FIELD_VERSION, "observer.version" },
	{ FIELD_NODE, "observer.hostname" },
	{ 0 },
};

static const struct mapped_record_move dns_moves[] = {
	{ FIELD_HOST, "dns.question.name" },
	{ FIELD_TYPE, "dns.question.type" },
	{ FIELD_RCODE, "dns.response_code" },
	{ FIELD_ADDRESSES, "dns.resolved_ip" },
	{ 0 },
};

static const struct mapped_record_move outbound_moves[] = {
	{ FIELD_ADDRESS, "destination.ip" },	  { FIELD_SOURCE_ADDRESS, "source.nat.ip" },
	{ FIELD_SOURCE_PORT, "source.nat.port" }, { FIELD_SENT, "source.bytes" },
	{ FIELD_RECEIVED, "destination.bytes" },  { 0 },
};

static const struct mapped_record_move inbound_moves[] = {
	{ FIELD_ADDRESS, "source.ip" },
	{ FIELD_SOURCE_PORT, "source.port" },
	{ FIELD_SENT, "destination.bytes" },
	{ FIELD_RECEIVED, "source.bytes" },
	{ 0 },
};

static void set_event(struct mapped_record *document, const struct parsed_record *record)
{
	auto_free char *id =
		mem_printf("%s-%s", record->text[FIELD_TASK_ID], record->text[FIELD_SEQ]);
	const char *verdict = record->allowed ? "allowed" : record->denied ? "denied" : NULL;
	uint64_t nanoseconds;

	mapped_record_set_text(document, "event.kind", "event");
	mapped_record_set(document, "event.category",
			  json_pack("[s]", kinds[record->event].category));
	mapped_record_set(document, "event.type",
			  json_pack("[s s*]", kinds[record->event].type, verdict));
	if (verdict || record->event == RECORD_CLOSE)
		mapped_record_set_text(document, "event.outcome",
				       record->denied || record->text[FIELD_ERROR] ? "failure"
										   : "success");
	mapped_record_set(document, "event.id", json_of_text(id));
	mapped_record_set_text(document, "event.module", "outgate");
	mapped_record_set_text(document, "event.dataset", "outgate.log");
	if (record->text[FIELD_LAST_TIME])
		mapped_record_set_text(document, "event.end",
				       timestamp_format(record->last_time).text);
	if (record->text[FIELD_DURATION_MS] &&
	    !__builtin_mul_overflow(record->number[FIELD_DURATION_MS], 1000000, &nanoseconds))
		mapped_record_set_number(document, "event.duration", nanoseconds);
}

static void set_network(struct mapped_record *document, const struct parsed_record *record)
{
	const char *host = record->text[FIELD_HOST];
	bool inbound = parsed_record_is_inbound(record);
	char digits[sizeof("255")];
	const char *transport;
	uint64_t number;

	mapped_record_set_text(document, "network.direction", inbound ? "ingress" : "egress");
	mapped_record_set_text(document, "network.protocol", kinds[record->event].protocol);
	mapped_record_set(document, inbound ? "source.address" : "destination.address",
			  parsed_record_json(record, host ? FIELD_HOST : FIELD_ADDRESS));
	if (record->event == RECORD_HTTP)
		mapped_record_set(document, "url.domain", parsed_record_json(record, FIELD_HOST));
	if (record->event == RECORD_CLOSE)
		mapped_record_set_number(document, "network.bytes",
					 record->number[FIELD_SENT] +
						 record->number[FIELD_RECEIVED]);
	transport = mapped_record_protocol(record, &number);
	if (!transport)
		return;
	snprintf(digits, sizeof(digits), "%u", (uint8_t)number);
	mapped_record_set_text(document, "network.iana_number", digits);
	if (strcmp(transport, digits) != 0)
		mapped_record_set_text(document, "network.transport", transport);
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

static void add_entry(struct buffer *out, const struct parsed_record *record,
		      const struct filter_task *task)
{
	struct mapped_record document = mapped_record_start(record);

	mapped_record_set_text(&document, "@timestamp", timestamp_format(record->time).text);
	mapped_record_set_text(&document, "ecs.version", ECS_VERSION);
	set_event(&document, record);
	mapped_record_set(&document, "observer",
			  json_pack("{ss ss sO*}", "product", "outgate", "type", "proxy",
				    "hostname", task->node));
	mapped_record_set(&document, "labels", flatten_labels(task->labels));
	if (strcmp(kinds[record->event].category, "network") == 0)
		set_network(&document, record);
	if (record->event == RECORD_DNS || record->event == RECORD_RESOLVE) {
		mapped_record_set_text(&document, "dns.type",
				       record->event == RECORD_DNS ? "answer" : "query");
		mapped_record_set(&document, "dns.answers",
				  mapped_record_answers(&document, "data"));
		mapped_record_move(&document, dns_moves);
	}
	mapped_record_move_process(&document, "process", "executable");
	mapped_record_move(&document, common_moves);
	mapped_record_move(&document,
			   parsed_record_is_inbound(record) ? inbound_moves : outbound_moves);
	tame_rest(document.rest);
	mapped_record_finish(&document, "outgate", out);
}

const struct export_format export_ecs = { "ecs", "\n", NULL, add_entry };
