#include "gateway/tools/log/findings/describe.h"

#include "base/memory.h"
#include "base/units.h"

#define ITEMS_SHOWN 4
#define COMMAND_SHOWN 100
#define PATH_SHOWN 200

/* In the order in which they are shown. */
static const struct {
	enum parsed_record_field field;
	const char *prefix;
} details[] = {
	{ FIELD_REASON, "" },
	{ FIELD_DECISION, "" },
	{ FIELD_ONCE, "once" },
	{ FIELD_BY, "by=" },
	{ FIELD_UNTIL, "until=" },
	{ FIELD_WAITING, "waiting=" },
	{ FIELD_LIMIT, "limit=" },
	{ FIELD_TYPE, "" },
	{ FIELD_RCODE, "" },
	{ FIELD_PROTOCOL, "" },
	{ FIELD_STATUS, "" },
	{ FIELD_GRPC_STATUS, "grpc_status=" },
	{ FIELD_METHOD, "" },
	{ FIELD_PATH, "" },
	{ FIELD_PATH_BYTES, "path_bytes=" },
	{ FIELD_QUERY_BYTES, "query_bytes=" },
	{ FIELD_OVERRIDE_METHODS, "override_methods=" },
	{ FIELD_OVERRIDE_PATHS, "override_paths=" },
	{ FIELD_REFUSED_AS, "refused_as=" },
	{ FIELD_REFS, "refs=" },
	{ FIELD_REF_COUNT, "ref_count=" },
	{ FIELD_SIGV4, "sigv4=" },
	{ FIELD_UPGRADE, "upgrade=" },
	{ FIELD_CAUSE, "cause=" },
	{ FIELD_ATTEMPTED, "attempted=" },
	{ FIELD_DOMAIN, "domain=" },
	{ FIELD_NETWORK, "network=" },
	{ FIELD_PORTS, "ports=" },
	{ FIELD_EXEC_ID, "exec=" },
	{ FIELD_TERMINAL, "terminal" },
	{ FIELD_EXIT, "exit=" },
	{ FIELD_SENT, "sent=" },
	{ FIELD_RECEIVED, "received=" },
	{ FIELD_DURATION_MS, "ms=" },
	{ FIELD_ERROR, "error=" },
	{ FIELD_COUNT, "count=" },
	{ FIELD_EXE, "exe=" },
	{ FIELD_PID, "pid=" },
	{ FIELD_VIA, "via=" },
	{ FIELD_SNI, "sni=" },
	{ FIELD_HOST_HEADER, "host_header=" },
	{ FIELD_ADDRESS, "address=" },
	{ FIELD_CNAMES, "cnames=" },
	{ FIELD_ADDRESSES, "addresses=" },
	{ FIELD_SERVER, "server=" },
	{ FIELD_SECRETS, "secrets=" },
	{ FIELD_RAW_HEX, "raw_hex=" },
	{ FIELD_RULE, "rule=" },
	{ FIELD_ECH, "ech" },
	{ FIELD_UNVETTED, "unvetted" },
	{ FIELD_SIGNED, "signed" },
	{ FIELD_APPROVED, "approved" },
	{ FIELD_ASK, "ask" },
	{ FIELD_WHY, "- " },
	{ FIELD_DETAIL, "- " },
};

void describe_destination(struct buffer *out, const struct parsed_record *record)
{
	const char *host = parsed_record_host(record), *port = record->text[FIELD_PORT];
	bool brackets = host && port && strchr(host, ':');

	if (!host)
		return;
	buffer_add_text(out, brackets ? "[" : "");
	buffer_add_text(out, host);
	buffer_add_text(out, brackets ? "]:" : port ? ":" : "");
	buffer_add_text(out, port ? port : "");
}

static void add_list(struct buffer *out, struct cursor list)
{
	struct cursor item;

	for (size_t i = 0; parsed_record_list_next(&list, &item); i++) {
		buffer_add_text(out, i ? "," : "");
		if (i == ITEMS_SHOWN) {
			buffer_add_text(out, "...");
			return;
		}
		buffer_add_cursor(out, item);
	}
}

static void add_value(struct buffer *out, const struct parsed_record *record,
		      enum parsed_record_field field)
{
	if (field == FIELD_SENT || field == FIELD_RECEIVED)
		buffer_add_text(out, units_format_size(record->number[field]).text);
	else if (parsed_record_fields[field].kind == KIND_LIST)
		add_list(out, parsed_record_list(record, field));
	else if (parsed_record_fields[field].kind != KIND_FLAG)
		buffer_add_text(out, record->text[field]);
}

static bool repeats_destination(const struct parsed_record *record, enum parsed_record_field field)
{
	return (field == FIELD_SNI || field == FIELD_ADDRESS) && parsed_record_host(record) &&
	       parsed_record_is(record, field, parsed_record_host(record));
}

static void add_pairs(struct buffer *out, const struct parsed_record *record,
		      enum parsed_record_field field)
{
	auto_json json_t *pairs = parsed_record_json(record, field);
	const char *key;
	json_t *value;

	json_object_foreach(pairs, key, value) {
		if (json_is_string(value))
			buffer_printf(out, "%s=%s ", key, json_string_value(value));
		else if (strcmp(key, "sent") == 0 || strcmp(key, "received") == 0)
			buffer_printf(out, "%s=%s ", key,
				      units_format_size((uint64_t)json_integer_value(value)).text);
		else
			buffer_printf(out, "%s=%" JSON_INTEGER_FORMAT " ", key,
				      json_integer_value(value));
	}
}

static int compare_sent(const void *left, const void *right)
{
	json_int_t a = json_get_integer(*(json_t *const *)left, "sent");
	json_int_t b = json_get_integer(*(json_t *const *)right, "sent");

	return (a < b) - (a > b);
}

/* Those that have sent most. */
static void add_open_flows(struct buffer *out, const struct parsed_record *record)
{
	auto_json json_t *list = parsed_record_json(record, FIELD_OPEN);
	size_t count = json_array_size(list);
	auto_free json_t **flows = count ? mem_resize(NULL, count, sizeof(json_t *)) : NULL;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		flows[i] = json_array_get(list, i);
	qsort(flows, count, sizeof(json_t *), compare_sent);
	buffer_printf(out, "open=%zu:", count);
	for (size_t i = 0; i < count && i < ITEMS_SHOWN; i++) {
		const char *host = json_get_text(flows[i], "host");

		host = host ? host : json_get_text(flows[i], "address");
		buffer_printf(out, "%s %s to %s", i ? "," : "",
			      units_format_size((uint64_t)json_get_integer(flows[i], "sent")).text,
			      host ? host : "?");
	}
	buffer_add_text(out, count > ITEMS_SHOWN ? ", ... " : " ");
}

static void add_command(struct buffer *out, const struct parsed_record *record)
{
	auto_json json_t *words = parsed_record_json(record, FIELD_COMMAND);
	size_t most = out->size + COMMAND_SHOWN;

	for (size_t i = 0; i < json_array_size(words) && out->size <= most; i++) {
		const char *word = json_string_value(json_array_get(words, i));

		buffer_printf(out, "%s%s ", i ? "" : "$ ", word ? word : "");
	}
	if (out->size <= most)
		return;
	while ((buffer_text(out)[most] & 0xc0) == 0x80)
		most--;
	out->size = most;
	buffer_add_text(out, "... ");
}

void describe_detail(struct buffer *out, const struct parsed_record *record)
{
	size_t start = out->size;

	for (size_t i = 0; i < ARRAY_SIZE(details); i++) {
		enum parsed_record_field field = details[i].field;

		if (!record->text[field] || repeats_destination(record, field))
			continue;
		buffer_add_text(out, details[i].prefix);
		add_value(out, record, field);
		buffer_add_text(out, " ");
	}
	if (record->text[FIELD_POLICY_SHA256])
		buffer_printf(out, "policy=%.8s ", record->text[FIELD_POLICY_SHA256]);
	add_pairs(out, record, FIELD_TOTALS);
	add_open_flows(out, record);
	add_pairs(out, record, FIELD_LABELS);
	add_pairs(out, record, FIELD_CONTAINER);
	add_command(out, record);
	out->size -= out->size > start;
}

const char *describe_verdict(const struct parsed_record *record)
{
	if (record->text[FIELD_AUDIT])
		return "audit";
	return record->text[FIELD_VERDICT] ? record->text[FIELD_VERDICT] : "";
}

static void describe_nowhere(struct buffer *out, const struct parsed_record *record)
{
	bool gap = record->event == RECORD_GAP;

	if (gap && parsed_record_is(record, FIELD_LIMIT, "log"))
		buffer_add_text(out, "a gap behind `limit log`");
	else if (gap && record->text[FIELD_CAUSE])
		buffer_printf(out, "a gap whose cause is %s", record->text[FIELD_CAUSE]);
	else
		buffer_add_text(out, "an unknown destination");
}

void describe_attempt(struct buffer *out, const struct parsed_record *record)
{
	static const enum parsed_record_field places[] = { FIELD_DOMAIN, FIELD_NETWORK,
							   FIELD_ADDRESS };
	bool flood = record->text[FIELD_ATTEMPTED];

	if (flood || !parsed_record_host(record))
		describe_nowhere(out, record);
	else
		describe_destination(out, record);
	for (size_t i = 0; flood && i < ARRAY_SIZE(places); i++)
		if (record->text[places[i]])
			buffer_printf(out, ", at %s", record->text[places[i]]);
	if (record->text[FIELD_SNI])
		buffer_printf(out, " with the SNI %s", record->text[FIELD_SNI]);
	if (record->text[FIELD_HOST_HEADER])
		buffer_printf(out, " with the Host header %s", record->text[FIELD_HOST_HEADER]);
	if (record->text[FIELD_METHOD] && record->text[FIELD_PATH])
		buffer_printf(out, " (%s %.*s)", record->text[FIELD_METHOD], PATH_SHOWN,
			      record->text[FIELD_PATH]);
}

static void end_word(struct buffer *out)
{
	if (out->size && buffer_text(out)[out->size - 1] != ' ')
		buffer_add_text(out, " ");
}

void describe_entry(struct buffer *out, const struct parsed_record *record)
{
	buffer_add_text(out, record->text[FIELD_EVENT]);
	end_word(out);
	buffer_add_text(out, describe_verdict(record));
	end_word(out);
	describe_destination(out, record);
	end_word(out);
	describe_detail(out, record);
	end_word(out);
	out->size -= out->size > 0;
}
