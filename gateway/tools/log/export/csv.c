/* RFC 4180, safe to open in a spreadsheet. New columns go at the end. */
#include "base/text.h"
#include "gateway/tools/log/export/export.h"

static const enum parsed_record_field columns[] = {
	FIELD_TIME,	   FIELD_TASK,	    FIELD_TASK_ID,	  FIELD_SEQ,
	FIELD_EVENT,	   FIELD_VERDICT,   FIELD_REASON,	  FIELD_HOST,
	FIELD_ADDRESS,	   FIELD_PORT,	    FIELD_SENT,		  FIELD_RECEIVED,
	FIELD_COUNT,	   FIELD_LAST_TIME, FIELD_RULE,		  FIELD_AUDIT,
	FIELD_LIMIT,	   FIELD_DETAIL,    FIELD_FLOW,		  FIELD_VIA,
	FIELD_PROTOCOL,	   FIELD_TYPE,	    FIELD_RCODE,	  FIELD_ADDRESSES,
	FIELD_CNAMES,	   FIELD_STANDIN,   FIELD_SERVER,	  FIELD_UNVETTED,
	FIELD_RAW_HEX,	   FIELD_METHOD,    FIELD_PATH,		  FIELD_QUERY_BYTES,
	FIELD_PATH_BYTES,  FIELD_UPGRADE,   FIELD_HOST_HEADER,	  FIELD_SECRETS,
	FIELD_SNI,	   FIELD_ECH,	    FIELD_SOURCE_ADDRESS, FIELD_SOURCE_PORT,
	FIELD_DURATION_MS, FIELD_ERROR,	    FIELD_CAUSE,	  FIELD_EXIT,
	FIELD_COMMAND,	   FIELD_CONTAINER, FIELD_POLICY_SHA256,  FIELD_NODE,
	FIELD_LABELS,	   FIELD_ATTEMPTED, FIELD_DOMAIN,	  FIELD_NETWORK,
	FIELD_PORTS,	   FIELD_APPROVED,  FIELD_DECISION,	  FIELD_BY,
	FIELD_WHY,	   FIELD_ONCE,	    FIELD_UNTIL,	  FIELD_STATUS,
	FIELD_PID,	   FIELD_EXE,	    FIELD_SIGV4,	  FIELD_REFS,
	FIELD_REF_COUNT,   FIELD_EXEC_ID,   FIELD_TERMINAL,	  FIELD_GRPC_STATUS,
};

static void add_header(struct buffer *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		buffer_printf(out, "%s%s", i ? "," : "", parsed_record_fields[columns[i]].name);
}

static bool opens_formula(const char *text)
{
	static const char *const signs[] = { "=",      "+",	 "-",	   "@",
					     "\uff1d", "\uff0b", "\uff0d", "\uff20" };
	struct cursor rest = cursor_of(text, strnlen(text, sizeof("\uff1d")));

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (cursor_accept(&rest, signs[i]))
			return true;
	return false;
}

/*
 * An apostrophe goes before whatever a spreadsheet could take for a formula: at the start of the
 * cell, and after a semicolon, where one set for that separator would start a cell.
 */
static void add_text(struct buffer *out, const char *text)
{
	auto_free char *printable = text_printable(text);
	bool starts = true;

	buffer_add_text(out, "\"");
	for (const char *at = printable; *at; at++) {
		if (starts && opens_formula(at))
			buffer_add_text(out, "'");
		starts = *at == ';' || (starts && (*at == ' ' || *at == '"'));
		buffer_add(out, at, 1);
		if (*at == '"')
			buffer_add(out, at, 1);
	}
	buffer_add_text(out, "\"");
}

static void add_words(struct buffer *out, struct cursor list)
{
	auto_buffer struct buffer words = { 0 };
	struct cursor item;

	while (parsed_record_list_next(&list, &item)) {
		buffer_add_text(&words, words.size ? " " : "");
		buffer_add_cursor(&words, item);
	}
	add_text(out, buffer_text(&words));
}

static void add_field(struct buffer *out, const struct parsed_record *record,
		      enum parsed_record_field field)
{
	enum parsed_record_kind kind = parsed_record_fields[field].kind;
	const char *text = record->text[field];

	if (!text)
		buffer_add_text(out,
				field == FIELD_COUNT && record->text[FIELD_VERDICT] ? "1" : "");
	else if (kind == KIND_NUMBER || kind == KIND_FLAG)
		buffer_add_text(out, text);
	else if (kind == KIND_LIST && field != FIELD_COMMAND)
		add_words(out, parsed_record_list(record, field));
	else
		add_text(out, text);
}

/* Every row has its task's node and labels. */
static void add_entry(struct buffer *out, const struct parsed_record *record,
		      const struct filter_task *task)
{
	auto_free char *labels =
		json_object_size(task->labels) ? json_dumps(task->labels, JSON_COMPACT) : NULL;
	struct parsed_record row = *record;

	row.text[FIELD_NODE] = json_string_value(task->node);
	row.text[FIELD_LABELS] = labels;
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		buffer_add_text(out, i ? "," : "");
		add_field(out, &row, columns[i]);
	}
}

const struct export_format export_csv = { "csv", "\r\n", add_header, add_entry };
