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
	DIRECTION_OUTBOUND = 2,
};

struct kind {
	uint64_t class, activity;
};

static const struct kind kinds[ENTRY_UNKNOWN + 1] = {
	[ENTRY_START] = { CLASS_LIFECYCLE, LIFECYCLE_START },
	[ENTRY_RESOLVE] = { CLASS_DNS, DNS_QUERY },
	[ENTRY_DNS] = { CLASS_DNS, DNS_TRAFFIC },
	[ENTRY_CONNECT] = { CLASS_NETWORK, NETWORK_OPEN },
	[ENTRY_HTTP] = { CLASS_HTTP, ID_OTHER },
	[ENTRY_TLS] = { CLASS_NETWORK, NETWORK_REFUSE },
	[ENTRY_CLOSE] = { CLASS_NETWORK, NETWORK_CLOSE },
	[ENTRY_PACKET] = { CLASS_NETWORK, NETWORK_REFUSE },
	[ENTRY_POLICY] = { CLASS_LIFECYCLE, LIFECYCLE_UPDATE },
	[ENTRY_GAP] = { CLASS_BASE, ID_OTHER },
	[ENTRY_CHECKPOINT] = { CLASS_BASE, ID_OTHER },
	[ENTRY_END] = { CLASS_LIFECYCLE, LIFECYCLE_STOP },
	[ENTRY_UNKNOWN] = { CLASS_BASE, ID_OTHER },
};

/* Each at the index of its activity_id or rcode_id. */
static const char *const methods[] = { NULL,	  "CONNECT", "DELETE", "GET",  "HEAD",
				       "OPTIONS", "POST",    "PUT",    "TRACE" };
static const char *const rcodes[] = { "NOERROR",  "FORMERR", "SERVFAIL",
				      "NXDOMAIN", "NOTIMPL", "REFUSED" };

static const struct document_move base_moves[] = {
	{ FIELD_EVENT, "metadata.event_code" },
	{ FIELD_SEQ, "metadata.sequence" },
	{ FIELD_TASK_ID, "metadata.correlation_uid" },
	{ FIELD_REASON, "status_detail" },
	{ FIELD_ERROR, "status_code" },
	{ FIELD_COUNT, "count" },
	{ FIELD_DURATION_MS, "duration" },
	{ 0 },
};

static const struct document_move flow_moves[] = {
	{ FIELD_HOST, "dst_endpoint.hostname" },    { FIELD_ADDRESS, "dst_endpoint.ip" },
	{ FIELD_PORT, "dst_endpoint.port" },	    { FIELD_SENT, "traffic.bytes_out" },
	{ FIELD_RECEIVED, "traffic.bytes_in" },	    { FIELD_SOURCE_ADDRESS, "src_endpoint.ip" },
	{ FIELD_SOURCE_PORT, "src_endpoint.port" }, { 0 },
};

static uint64_t find_id(const struct entry *entry, enum entry_field field, const char *const *names,
			size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (names[i] && entry_is(entry, field, names[i]))
			return i;
	return ID_OTHER;
}

static struct kind classify(const struct entry *entry)
{
	struct kind kind = kinds[entry->event];

	/* An HTTP Activity needs a request; one that could not be read is a refused connection. */
	if (kind.class == CLASS_HTTP && !entry->text[FIELD_PATH])
		kind = kinds[ENTRY_CONNECT];
	if (kind.class == CLASS_HTTP)
		kind.activity = find_id(entry, FIELD_METHOD, methods, ARRAY_SIZE(methods));
	else if (kind.class == CLASS_NETWORK && entry->denied)
		kind.activity = NETWORK_REFUSE;
	else if (kind.class == CLASS_NETWORK && entry->text[FIELD_ERROR])
		kind.activity =
			entry_is(entry, FIELD_ERROR, "reset") ? NETWORK_RESET : NETWORK_FAIL;
	return kind;
}

static void set_base(struct document *document, const struct entry *entry, struct kind kind)
{
	uint64_t severity =
		entry->denied || entry->event == ENTRY_GAP ? SEVERITY_LOW : SEVERITY_INFORMATIONAL;

	document_set_number(document, "time", (uint64_t)entry->time / 1000);
	document_set_number(document, "category_uid", kind.class / 1000);
	document_set_number(document, "class_uid", kind.class);
	document_set_number(document, "activity_id", kind.activity);
	document_set_number(document, "type_uid", kind.class * 100 + kind.activity);
	if (kind.activity == ID_OTHER)
		document_set(
			document, "activity_name",
			entry_json(entry, entry->text[FIELD_METHOD] ? FIELD_METHOD : FIELD_EVENT));
	document_set_number(document, "severity_id",
			    entry_is(entry, FIELD_REASON, "metadata") ? SEVERITY_HIGH : severity);
	if (entry->text[FIELD_LAST_TIME]) {
		document_set_number(document, "start_time", (uint64_t)entry->time / 1000);
		document_set_number(document, "end_time", (uint64_t)entry->last_time / 1000);
	}
}

static json_t *make_product(void)
{
	return json_pack("{ss ss ss}", "name", "outgate", "vendor_name", "outgate", "version",
			 OUTGATE_VERSION);
}

static void set_metadata(struct document *document, const struct entry *entry,
			 const struct filter_task *task)
{
	auto_free char *id =
		mem_printf("%s-%s", entry->text[FIELD_TASK_ID], entry->text[FIELD_SEQ]);
	json_t *tags = json_object_size(task->labels) ? json_array() : NULL, *value;
	const char *key;

	json_object_foreach(task->labels, key, value)
		json_array_append_new(tags, json_pack("{ss sO}", "name", key, "value", value));
	document_set(document, "metadata",
		     json_pack("{ss so so so so*}", "version", OCSF_VERSION, "product",
			       make_product(), "uid", json_of_text(id), "original_time",
			       entry_json(entry, FIELD_TIME), "tags", tags));
}

/* The security_control profile, where 1 is allowed and 2 is denied or blocked. */
static void set_verdict(struct document *document, const struct entry *entry)
{
	if (!entry->allowed && !entry->denied)
		return;
	document_set(document, "metadata.profiles", json_pack("[s]", "security_control"));
	document_set_number(document, "action_id", entry->allowed ? 1 : 2);
	document_set_number(document, "disposition_id", entry->allowed ? 1 : 2);
	document_move(document, (const struct document_move[]){
					{ FIELD_RULE, "firewall_rule.name" }, { 0 } });
}

static void set_connection(struct document *document, const struct entry *entry,
			   const struct filter_task *task)
{
	uint64_t number;
	const char *protocol = document_protocol(entry, &number);

	document_set(document, "src_endpoint",
		     json_pack("{so so sO*}", "name", entry_json(entry, FIELD_TASK), "uid",
			       entry_json(entry, FIELD_TASK_ID), "hostname", task->node));
	document_set_number(document, "connection_info.direction_id", DIRECTION_OUTBOUND);
	document_set_text(document, "connection_info.protocol_name", protocol);
	if (protocol)
		document_set_number(document, "connection_info.protocol_num", number);
	document_set_text(document, "connection_info.uid", entry->text[FIELD_FLOW]);
}

static void set_dns(struct document *document, const struct entry *entry)
{
	static const struct document_move moves[] = { { FIELD_HOST, "query.hostname" },
						      { FIELD_TYPE, "query.type" },
						      { 0 } };

	if (entry->text[FIELD_HOST])
		document_move(document, moves);
	document_move(document, (const struct document_move[]){ { FIELD_SERVER, "dst_endpoint.ip" },
								{ FIELD_RCODE, "rcode" },
								{ 0 } });
	document_set(document, "answers", document_answers(document, "rdata"));
	if (entry->text[FIELD_RCODE])
		document_set_number(document, "rcode_id",
				    find_id(entry, FIELD_RCODE, rcodes, ARRAY_SIZE(rcodes)));
}

static void set_http(struct document *document, const struct entry *entry, struct kind kind)
{
	document_set(document, "http_request.url.hostname", entry_json(entry, FIELD_HOST));
	document_move(document, (const struct document_move[]){
					{ FIELD_PATH, "http_request.url.path" }, { 0 } });
	if (kind.activity != ID_OTHER)
		document_move(document,
			      (const struct document_move[]){
				      { FIELD_METHOD, "http_request.http_method" }, { 0 } });
}

static void add_entry(struct buffer *out, const struct entry *entry, const struct filter_task *task)
{
	struct document document = document_start(entry);
	struct kind kind = classify(entry);

	set_base(&document, entry, kind);
	set_metadata(&document, entry, task);
	document_move(&document, base_moves);
	if (kind.class / 1000 == CLASS_NETWORK / 1000) {
		set_verdict(&document, entry);
		set_connection(&document, entry, task);
	}
	if (kind.class == CLASS_NETWORK || kind.class == CLASS_HTTP)
		document_move(&document, flow_moves);
	if ((kind.class == CLASS_NETWORK || kind.class == CLASS_HTTP) && !entry->text[FIELD_HOST] &&
	    !entry->text[FIELD_ADDRESS])
		document_set_text(&document, "dst_endpoint.name", "unknown");
	if (kind.class == CLASS_DNS)
		set_dns(&document, entry);
	if (kind.class == CLASS_HTTP)
		set_http(&document, entry, kind);
	if (kind.class == CLASS_LIFECYCLE)
		document_set(&document, "app", make_product());
	document_finish(&document, "unmapped", out);
}

const struct export_format export_ocsf = { "ocsf", "\n", NULL, add_entry };
