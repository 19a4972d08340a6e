#include "gateway/tools/log/read/parsed_record.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/tools/log/read/json_scan.h"

#define FIELD(name, kind)                    \
	{                                    \
		name, sizeof(name) - 1, kind \
	}

const struct parsed_record_field_spec parsed_record_fields[FIELD_UNKNOWN] = {
	[FIELD_TIME] = FIELD("time", KIND_TEXT),
	[FIELD_TASK] = FIELD("task", KIND_TEXT),
	[FIELD_TASK_ID] = FIELD("task_id", KIND_TEXT),
	[FIELD_SEQ] = FIELD("seq", KIND_NUMBER),
	[FIELD_EVENT] = FIELD("event", KIND_TEXT),
	[FIELD_VERDICT] = FIELD("verdict", KIND_TEXT),
	[FIELD_REASON] = FIELD("reason", KIND_TEXT),
	[FIELD_LIMIT] = FIELD("limit", KIND_TEXT),
	[FIELD_DETAIL] = FIELD("detail", KIND_TEXT),
	[FIELD_RULE] = FIELD("rule", KIND_TEXT),
	[FIELD_AUDIT] = FIELD("audit", KIND_FLAG),
	[FIELD_APPROVED] = FIELD("approved", KIND_FLAG),
	[FIELD_FLOW] = FIELD("flow", KIND_NUMBER),
	[FIELD_VIA] = FIELD("via", KIND_TEXT),
	[FIELD_METHOD] = FIELD("method", KIND_TEXT),
	[FIELD_HOST] = FIELD("host", KIND_TEXT),
	[FIELD_RAW_HEX] = FIELD("raw_hex", KIND_TEXT),
	[FIELD_ADDRESS] = FIELD("address", KIND_TEXT),
	[FIELD_PORT] = FIELD("port", KIND_NUMBER),
	[FIELD_PROTOCOL] = FIELD("protocol", KIND_TEXT),
	[FIELD_TYPE] = FIELD("type", KIND_TEXT),
	[FIELD_RCODE] = FIELD("rcode", KIND_TEXT),
	[FIELD_ADDRESSES] = FIELD("addresses", KIND_LIST),
	[FIELD_CNAMES] = FIELD("cnames", KIND_LIST),
	[FIELD_STANDIN] = FIELD("standin", KIND_TEXT),
	[FIELD_SERVER] = FIELD("server", KIND_TEXT),
	[FIELD_UNVETTED] = FIELD("unvetted", KIND_FLAG),
	[FIELD_PATH] = FIELD("path", KIND_TEXT),
	[FIELD_PATH_BYTES] = FIELD("path_bytes", KIND_NUMBER),
	[FIELD_QUERY_BYTES] = FIELD("query_bytes", KIND_NUMBER),
	[FIELD_OVERRIDE_METHODS] = FIELD("override_methods", KIND_LIST),
	[FIELD_OVERRIDE_PATHS] = FIELD("override_paths", KIND_LIST),
	[FIELD_REFUSED_AS] = FIELD("refused_as", KIND_TEXT),
	[FIELD_UPGRADE] = FIELD("upgrade", KIND_TEXT),
	[FIELD_HOST_HEADER] = FIELD("host_header", KIND_TEXT),
	[FIELD_SECRETS] = FIELD("secrets", KIND_LIST),
	[FIELD_STATUS] = FIELD("status", KIND_NUMBER),
	[FIELD_GRPC_STATUS] = FIELD("grpc_status", KIND_NUMBER),
	[FIELD_SIGV4] = FIELD("sigv4", KIND_TEXT),
	[FIELD_REFS] = FIELD("refs", KIND_LIST),
	[FIELD_REF_COUNT] = FIELD("ref_count", KIND_NUMBER),
	[FIELD_SOURCE_ADDRESS] = FIELD("source_address", KIND_TEXT),
	[FIELD_SOURCE_PORT] = FIELD("source_port", KIND_NUMBER),
	[FIELD_SNI] = FIELD("sni", KIND_TEXT),
	[FIELD_ECH] = FIELD("ech", KIND_FLAG),
	[FIELD_SENT] = FIELD("sent", KIND_NUMBER),
	[FIELD_RECEIVED] = FIELD("received", KIND_NUMBER),
	[FIELD_DURATION_MS] = FIELD("duration_ms", KIND_NUMBER),
	[FIELD_ERROR] = FIELD("error", KIND_TEXT),
	[FIELD_PID] = FIELD("process.pid", KIND_NUMBER),
	[FIELD_EXE] = FIELD("process.exe", KIND_TEXT),
	[FIELD_COUNT] = FIELD("count", KIND_NUMBER),
	[FIELD_LAST_TIME] = FIELD("last_time", KIND_TEXT),
	[FIELD_CAUSE] = FIELD("cause", KIND_TEXT),
	[FIELD_ATTEMPTED] = FIELD("attempted", KIND_TEXT),
	[FIELD_DOMAIN] = FIELD("domain", KIND_TEXT),
	[FIELD_NETWORK] = FIELD("network", KIND_TEXT),
	[FIELD_PORTS] = FIELD("ports", KIND_TEXT),
	[FIELD_DECISION] = FIELD("decision", KIND_TEXT),
	[FIELD_BY] = FIELD("by", KIND_TEXT),
	[FIELD_WHY] = FIELD("why", KIND_TEXT),
	[FIELD_ONCE] = FIELD("once", KIND_FLAG),
	[FIELD_UNTIL] = FIELD("until", KIND_TEXT),
	[FIELD_WAITING] = FIELD("waiting", KIND_NUMBER),
	[FIELD_EXEC_ID] = FIELD("exec_id", KIND_NUMBER),
	[FIELD_TERMINAL] = FIELD("terminal", KIND_FLAG),
	[FIELD_EXIT] = FIELD("exit", KIND_NUMBER),
	[FIELD_FORMAT] = FIELD("format", KIND_NUMBER),
	[FIELD_VERSION] = FIELD("version", KIND_TEXT),
	[FIELD_NODE] = FIELD("node", KIND_TEXT),
	[FIELD_LABELS] = FIELD("labels", KIND_OBJECT),
	[FIELD_COMMAND] = FIELD("command", KIND_LIST),
	[FIELD_CONTAINER] = FIELD("container", KIND_OBJECT),
	[FIELD_POLICY] = FIELD("policy", KIND_LIST),
	[FIELD_POLICY_SHA256] = FIELD("policy_sha256", KIND_TEXT),
	[FIELD_CEILINGS] = FIELD("ceilings", KIND_LIST),
	[FIELD_ASK] = FIELD("ask", KIND_FLAG),
	[FIELD_NARROW_WINS] = FIELD("narrow_wins", KIND_FLAG),
	[FIELD_SIGNED] = FIELD("signed", KIND_FLAG),
	[FIELD_ADDRESS_POOL] = FIELD("address_pool", KIND_TEXT),
	[FIELD_TOTALS] = FIELD("totals", KIND_OBJECT),
	[FIELD_OPEN] = FIELD("open", KIND_LIST),
	[FIELD_PREV] = FIELD("prev", KIND_TEXT),
	[FIELD_SIGNATURE] = FIELD("signature", KIND_TEXT),
};

const char *const parsed_record_events[RECORD_UNKNOWN] = {
	[RECORD_START] = "start",	[RECORD_RESOLVE] = "resolve",
	[RECORD_DNS] = "dns",		[RECORD_CONNECT] = "connect",
	[RECORD_HTTP] = "http",		[RECORD_RESPONSE] = "response",
	[RECORD_SECRET] = "secret",	[RECORD_TLS] = "tls",
	[RECORD_CLOSE] = "close",	[RECORD_PACKET] = "packet",
	[RECORD_INBOUND] = "inbound",	[RECORD_POLICY] = "policy",
	[RECORD_EXEC] = "exec",		[RECORD_EXEC_END] = "exec_end",
	[RECORD_QUESTION] = "question", [RECORD_APPROVAL] = "approval",
	[RECORD_GAP] = "gap",		[RECORD_CHECKPOINT] = "checkpoint",
	[RECORD_END] = "end",
};

/* Members mostly come in the table's order, so the search starts at the one before. */
static enum parsed_record_field find_field(struct cursor name, enum parsed_record_field before)
{
	size_t at = before % FIELD_UNKNOWN;

	for (size_t left = FIELD_UNKNOWN; left; left--) {
		const struct parsed_record_field_spec *spec = &parsed_record_fields[at];

		if (spec->name_size == name.size && (uint8_t)*spec->name == *name.data &&
		    memcmp(spec->name, name.data, name.size) == 0)
			return (enum parsed_record_field)at;
		if (++at == FIELD_UNKNOWN)
			at = 0;
	}
	return FIELD_UNKNOWN;
}

static bool has_kind(struct cursor value, enum parsed_record_kind kind, uint64_t *number)
{
	uint64_t parsed;

	if (kind == KIND_FLAG)
		return cursor_is(value, "true");
	if (kind != KIND_NUMBER)
		return *value.data == (kind == KIND_TEXT ? '"' : kind == KIND_LIST ? '[' : '{');
	if (!cursor_decimal(&value, INT64_MAX, &parsed) || value.size)
		return false;
	*number = parsed;
	return true;
}

/* Takes at most value.size + 1 bytes at `to`, which is fewer than the member has in the line. */
static char *store(struct parsed_record *record, enum parsed_record_field field,
		   struct cursor value, char *to)
{
	if (!has_kind(value, parsed_record_fields[field].kind, &record->number[field]))
		return to;
	record->text[field] = to;
	if (parsed_record_fields[field].kind == KIND_TEXT)
		return scan_unescape(cursor_of(value.data + 1, value.size - 2), to);
	to = mempcpy(to, value.data, value.size);
	*to = '\0';
	return to + 1;
}

static char *store_process(struct parsed_record *record, struct cursor object, char *to)
{
	struct cursor name, value;

	for (char mark = '{'; scan_mark(&object, mark) && scan_string(&object, &name) &&
			      scan_mark(&object, ':') && scan_value(&object, &value);
	     mark = ',')
		if (cursor_is(name, "pid") || cursor_is(name, "exe"))
			to = store(record, cursor_is(name, "pid") ? FIELD_PID : FIELD_EXE, value,
				   to);
	return to;
}

static bool take_members(struct parsed_record *record, struct cursor *from)
{
	char *to = (char *)buffer_reserve(&record->storage, from->size);
	enum parsed_record_field field = FIELD_TIME;
	bool seen[FIELD_UNKNOWN] = { 0 };

	do {
		struct cursor name, value;

		if (!scan_string(from, &name) || !scan_mark(from, ':') || !scan_value(from, &value))
			return false;
		if (cursor_is(name, "process")) {
			to = store_process(record, value, to);
			continue;
		}
		field = find_field(name, field);
		if (field == FIELD_UNKNOWN)
			continue;
		if (seen[field])
			return false;
		seen[field] = true;
		to = store(record, field, value, to);
	} while (scan_mark(from, ','));
	return true;
}

static bool interpret(struct parsed_record *record)
{
	const char *last = record->text[FIELD_LAST_TIME];

	for (size_t field = FIELD_TIME; field <= FIELD_EVENT; field++)
		if (!record->text[field])
			return false;
	if (!timestamp_parse(cursor_of_text(record->text[FIELD_TIME]), &record->time, NULL))
		return false;
	if (!last || !timestamp_parse(cursor_of_text(last), &record->last_time, NULL) ||
	    record->last_time < record->time)
		record->last_time = record->time;
	record->event = RECORD_START;
	while (record->event < RECORD_UNKNOWN &&
	       !parsed_record_is(record, FIELD_EVENT, parsed_record_events[record->event]))
		record->event++;
	record->allowed = parsed_record_is(record, FIELD_VERDICT, "allow");
	record->denied = parsed_record_is(record, FIELD_VERDICT, "deny");
	return true;
}

bool parsed_record_parse(struct parsed_record *record, struct cursor *from)
{
	struct cursor rest = *from;

	memset(record->text, 0, sizeof(record->text));
	memset(record->number, 0, sizeof(record->number));
	record->number[FIELD_COUNT] = 1;
	scan_space(&rest);
	record->line = rest;
	if (!scan_mark(&rest, '{') || !take_members(record, &rest) || !cursor_accept(&rest, "}") ||
	    !interpret(record))
		return false;
	record->line.size -= rest.size;
	scan_space(&rest);
	*from = rest;
	return true;
}

void parsed_record_free(struct parsed_record *record)
{
	buffer_free(&record->storage);
}

static bool is_plain(uint8_t byte)
{
	return byte >= 0x20 && byte < 0x7f;
}

static bool is_high(uint8_t byte)
{
	return byte >= 0x7f;
}

/* In checked JSON, a high byte is inside a string and a control character is space outside one. */
static void add_json(struct buffer *out, struct cursor json)
{
	while (json.size) {
		auto_buffer struct buffer quoted = { 0 };
		struct cursor high;

		buffer_add_cursor(out, cursor_span(&json, is_plain));
		high = cursor_span(&json, is_high);
		if (!high.size) {
			scan_space(&json);
			continue;
		}
		text_add_json(&quoted, high);
		buffer_add(out, buffer_view(&quoted).data + 1, quoted.size - 2);
	}
}

void parsed_record_add_line(struct buffer *out, const struct parsed_record *record)
{
	add_json(out, record->line);
}

json_t *parsed_record_json(const struct parsed_record *record, enum parsed_record_field field)
{
	auto_buffer struct buffer clean = { 0 };

	if (!record->text[field])
		return NULL;
	if (parsed_record_fields[field].kind == KIND_TEXT)
		return json_of_text(record->text[field]);
	add_json(&clean, cursor_of_text(record->text[field]));
	return json_loads(buffer_text(&clean), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

struct cursor parsed_record_list(const struct parsed_record *record, enum parsed_record_field field)
{
	return cursor_of_text(record->text[field] ? record->text[field] : "");
}

bool parsed_record_list_next(struct cursor *list, struct cursor *item)
{
	return (scan_mark(list, '[') || scan_mark(list, ',')) && scan_string(list, item);
}
