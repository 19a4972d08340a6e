#include "gateway/tools/log/read/parsed_record.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/tools/log/read/json_scan.h"

const struct parsed_record_field_spec parsed_record_fields[FIELD_UNKNOWN] = {
#define FIELD(id, name, kind) [id] = { name, sizeof(name) - 1, kind },
#include "gateway/tools/log/read/fields.h"
#undef FIELD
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
