/* The Open Cybersecurity Schema Framework. What it has no attribute for goes under `unmapped`. */
#include "gateway/tools/log/export/export.h"
#include "gateway/tools/log/export/mapped_record.h"
#include "gateway/version.h"

#define OCSF_VERSION "1.4.0"

enum {
	CLASS_BASE = 0,
	CLASS_NETWORK = 4001,
	CLASS_HTTP = 4002,
	CLASS_DNS = 4003,
	CLASS_LIFECYCLE = 6002,
};

enum {
	ID_OTHER = 99,
	NETWORK_OPEN = 1,
	NETWORK_CLOSE = 2,
	NETWORK_RESET = 3,
	NETWORK_FAIL = 4,
	NETWORK_REFUSE = 5,
	DNS_QUERY = 1,
	DNS_TRAFFIC = 6,
	LIFECYCLE_START = 3,
	LIFECYCLE_STOP = 4,
	LIFECYCLE_UPDATE = 8,
	SEVERITY_INFORMATIONAL = 1,
	SEVERITY_LOW = 2,
	SEVERITY_HIGH = 4,
	DIRECTION_INBOUND = 1,
	DIRECTION_OUTBOUND = 2,
	FILE_REGULAR = 1,
};

struct kind {
	uint64_t class, activity;
};

static const struct kind kinds[RECORD_UNKNOWN + 1] = {
	[RECORD_START] = { CLASS_LIFECYCLE, LIFECYCLE_START },
	[RECORD_RESOLVE] = { CLASS_DNS, DNS_QUERY },
	[RECORD_DNS] = { CLASS_DNS, DNS_TRAFFIC },
	[RECORD_CONNECT] = { CLASS_NETWORK, NETWORK_OPEN },
	[RECORD_HTTP] = { CLASS_HTTP, ID_OTHER },
	[RECORD_RESPONSE] = { CLASS_HTTP, ID_OTHER },
	[RECORD_SECRET] = { CLASS_LIFECYCLE, LIFECYCLE_UPDATE },
	[RECORD_TLS] = { CLASS_NETWORK, NETWORK_REFUSE },
	[RECORD_CLOSE] = { CLASS_NETWORK, NETWORK_CLOSE },
	[RECORD_PACKET] = { CLASS_NETWORK, NETWORK_REFUSE },
	[RECORD_INBOUND] = { CLASS_NETWORK, NETWORK_OPEN },
	[RECORD_POLICY] = { CLASS_LIFECYCLE, LIFECYCLE_UPDATE },
	[RECORD_QUESTION] = { CLASS_NETWORK, ID_OTHER },
	[RECORD_APPROVAL] = { CLASS_LIFECYCLE, LIFECYCLE_UPDATE },
	[RECORD_EXEC] = { CLASS_LIFECYCLE, ID_OTHER },
	[RECORD_EXEC_END] = { CLASS_LIFECYCLE, ID_OTHER },
	[RECORD_GAP] = { CLASS_BASE, ID_OTHER },
	[RECORD_CHECKPOINT] = { CLASS_BASE, ID_OTHER },
	[RECORD_END] = { CLASS_LIFECYCLE, LIFECYCLE_STOP },
	[RECORD_UNKNOWN] = { CLASS_BASE, ID_OTHER },
};

/* Each at the index of its activity_id or rcode_id. */
static const char *const methods[] = { NULL,	  "CONNECT", "DELETE", "GET",  "HEAD",
				       "OPTIONS", "POST",    "PUT",    "TRACE" };
static const char *const rcodes[] = { "NOERROR",  "FORMERR", "SERVFAIL",
				      "NXDOMAIN", "NOTIMPL", "REFUSED" };

static const struct mapped_record_move base_moves[] = {
	{ FIELD_EVENT, "metadata.event_code" },
	{ FIELD_SEQ, "metadata.sequence" },
	{ FIELD_TASK_ID, "metadata.correlation_uid" },
	{ FIELD_REASON, "status_detail" },
	{ FIELD_ERROR, "status_code" },
	{ FIELD_COUNT, "count" },
	{ FIELD_DURATION_MS, "duration" },
	{ 0 },
};

static const struct mapped_record_move flow_moves[] = {
	{ FIELD_HOST, "dst_endpoint.hostname" },    { FIELD_ADDRESS, "dst_endpoint.ip" },
	{ FIELD_PORT, "dst_endpoint.port" },	    { FIELD_SENT, "traffic.bytes_out" },
	{ FIELD_RECEIVED, "traffic.bytes_in" },	    { FIELD_SOURCE_ADDRESS, "src_endpoint.ip" },
	{ FIELD_SOURCE_PORT, "src_endpoint.port" }, { 0 },
};

static const struct mapped_record_move inbound_moves[] = {
	{ FIELD_ADDRESS, "src_endpoint.ip" },	 { FIELD_SOURCE_PORT, "src_endpoint.port" },
	{ FIELD_PORT, "dst_endpoint.port" },	 { FIELD_SENT, "traffic.bytes_in" },
	{ FIELD_RECEIVED, "traffic.bytes_out" }, { 0 },
};

static uint64_t find_id(const struct parsed_record *record, enum parsed_record_field field,
			const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (names[i] && parsed_record_is(record, field, names[i]))
			return i;
	return ID_OTHER;
}

static struct kind classify(const struct parsed_record *record)
{
	struct kind kind = kinds[record->event];

	/* An HTTP Activity needs a request; one that could not be read is a refused connection. */
	if (kind.class == CLASS_HTTP && !record->text[FIELD_PATH])
		kind = kinds[record->event == RECORD_RESPONSE ? RECORD_UNKNOWN : RECORD_CONNECT];
	if (kind.class == CLASS_HTTP)
		kind.activity = find_id(record, FIELD_METHOD, methods, ARRAY_SIZE(methods));
	else if (kind.class == CLASS_NETWORK && record->denied)
		kind.activity = NETWORK_REFUSE;
	else if (kind.class == CLASS_NETWORK && record->text[FIELD_ERROR])
		kind.activity = parsed_record_is(record, FIELD_ERROR, "reset") ? NETWORK_RESET
									       : NETWORK_FAIL;
	return kind;
}

static void set_base(struct mapped_record *document, const struct parsed_record *record,
		     struct kind kind)
{
	uint64_t severity = record->denied || record->event == RECORD_GAP ? SEVERITY_LOW
									  : SEVERITY_INFORMATIONAL;

	mapped_record_set_number(document, "time", (uint64_t)record->time / 1000);
	mapped_record_set_number(document, "category_uid", kind.class / 1000);
	mapped_record_set_number(document, "class_uid", kind.class);
	mapped_record_set_number(document, "activity_id", kind.activity);
	mapped_record_set_number(document, "type_uid", kind.class * 100 + kind.activity);
	if (kind.activity == ID_OTHER)
		mapped_record_set(document, "activity_name",
				  parsed_record_json(record, record->text[FIELD_METHOD]
								     ? FIELD_METHOD
								     : FIELD_EVENT));
	mapped_record_set_number(document, "severity_id",
				 parsed_record_is(record, FIELD_REASON, "metadata") ? SEVERITY_HIGH
										    : severity);
	if (record->text[FIELD_LAST_TIME]) {
		mapped_record_set_number(document, "start_time", (uint64_t)record->time / 1000);
		mapped_record_set_number(document, "end_time", (uint64_t)record->last_time / 1000);
	}
}

static json_t *make_product(void)
{
	return json_pack("{ss ss ss}", "name", "outgate", "vendor_name", "outgate", "version",
			 OUTGATE_VERSION);
}

static void set_metadata(struct mapped_record *document, const struct parsed_record *record,
			 const struct filter_task *task)
{
	auto_free char *id =
		mem_printf("%s-%s", record->text[FIELD_TASK_ID], record->text[FIELD_SEQ]);
	json_t *tags = json_object_size(task->labels) ? json_array() : NULL, *value;
	const char *key;

	json_object_foreach(task->labels, key, value)
		json_array_append_new(tags, json_pack("{ss sO}", "name", key, "value", value));
	mapped_record_set(document, "metadata",
			  json_pack("{ss so so so so*}", "version", OCSF_VERSION, "product",
				    make_product(), "uid", json_of_text(id), "original_time",
				    parsed_record_json(record, FIELD_TIME), "tags", tags));
}

static void add_profile(struct mapped_record *document, const char *name)
{
	json_t *profiles = json_object_get(json_object_get(document->out, "metadata"), "profiles");

	if (profiles)
		json_array_append_new(profiles, json_string(name));
	else
		mapped_record_set(document, "metadata.profiles", json_pack("[s]", name));
}

/* The security_control profile, where 1 is allowed and 2 is denied or blocked. */
static void set_verdict(struct mapped_record *document, const struct parsed_record *record)
{
	if (!record->allowed && !record->denied)
		return;
	add_profile(document, "security_control");
	mapped_record_set_number(document, "action_id", record->allowed ? 1 : 2);
	mapped_record_set_number(document, "disposition_id", record->allowed ? 1 : 2);
	mapped_record_move_one(document, FIELD_RULE, "firewall_rule.name");
}

static void set_actor(struct mapped_record *document, const struct parsed_record *record)
{
	if (!mapped_record_move_process(document, "actor.process", "file.path"))
		return;
	add_profile(document, "host");
	mapped_record_set(document, "actor.process.file.name",
			  json_of_text(basename(record->text[FIELD_EXE])));
	mapped_record_set_number(document, "actor.process.file.type_id", FILE_REGULAR);
}

static void set_connection(struct mapped_record *document, const struct parsed_record *record,
			   const struct filter_task *task)
{
	uint64_t number;
	const char *protocol = mapped_record_protocol(record, &number);
	bool inbound = parsed_record_is_inbound(record);

	mapped_record_set(document, inbound ? "dst_endpoint" : "src_endpoint",
			  json_pack("{so so sO*}", "name", parsed_record_json(record, FIELD_TASK),
				    "uid", parsed_record_json(record, FIELD_TASK_ID), "hostname",
				    task->node));
	mapped_record_set_number(document, "connection_info.direction_id",
				 inbound ? DIRECTION_INBOUND : DIRECTION_OUTBOUND);
	mapped_record_set_text(document, "connection_info.protocol_name", protocol);
	if (protocol)
		mapped_record_set_number(document, "connection_info.protocol_num", number);
	mapped_record_set_text(document, "connection_info.uid", record->text[FIELD_FLOW]);
}

static void set_dns(struct mapped_record *document, const struct parsed_record *record)
{
	if (record->text[FIELD_HOST]) {
		mapped_record_move_one(document, FIELD_HOST, "query.hostname");
		mapped_record_move_one(document, FIELD_TYPE, "query.type");
	}
	mapped_record_move_one(document, FIELD_SERVER, "dst_endpoint.ip");
	mapped_record_move_one(document, FIELD_RCODE, "rcode");
	mapped_record_set(document, "answers", mapped_record_answers(document, "rdata"));
	if (record->text[FIELD_RCODE])
		mapped_record_set_number(document, "rcode_id",
					 find_id(record, FIELD_RCODE, rcodes, ARRAY_SIZE(rcodes)));
}

static void set_http(struct mapped_record *document, const struct parsed_record *record,
		     struct kind kind)
{
	mapped_record_set(document, "http_request.url.hostname",
			  parsed_record_json(record, FIELD_HOST));
	mapped_record_move_one(document, FIELD_PATH, "http_request.url.path");
	mapped_record_move_one(document, FIELD_STATUS, "http_response.code");
	if (kind.activity != ID_OTHER)
		mapped_record_move_one(document, FIELD_METHOD, "http_request.http_method");
}

static void add_entry(struct buffer *out, const struct parsed_record *record,
		      const struct filter_task *task)
{
	struct mapped_record document = mapped_record_start(record);
	struct kind kind = classify(record);

	set_base(&document, record, kind);
	set_metadata(&document, record, task);
	mapped_record_move(&document, base_moves);
	if (kind.class / 1000 == CLASS_NETWORK / 1000) {
		set_verdict(&document, record);
		set_connection(&document, record, task);
	}
	set_actor(&document, record);
	if (kind.class == CLASS_NETWORK || kind.class == CLASS_HTTP)
		mapped_record_move(&document,
				   parsed_record_is_inbound(record) ? inbound_moves : flow_moves);
	if ((kind.class == CLASS_NETWORK || kind.class == CLASS_HTTP) &&
	    !record->text[FIELD_HOST] && !record->text[FIELD_ADDRESS])
		mapped_record_set_text(&document, "dst_endpoint.name", "unknown");
	if (kind.class == CLASS_DNS)
		set_dns(&document, record);
	if (kind.class == CLASS_HTTP)
		set_http(&document, record, kind);
	if (kind.class == CLASS_LIFECYCLE)
		mapped_record_set(&document, "app", make_product());
	mapped_record_finish(&document, "unmapped", out);
}

const struct export_format export_ocsf = { "ocsf", "\n", NULL, add_entry };
