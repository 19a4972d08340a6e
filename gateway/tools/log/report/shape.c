#include "gateway/tools/log/report/shape.h"

#include "base/text.h"
#include "gateway/tools/log/findings/describe.h"
#include "gateway/tools/log/read/mentions.h"
#include "policy/terms/address_class.h"

/* What a flow's later records take over from its `connect`. */
struct flow {
	uint64_t number;
	const char *exe; /* in `addresses`, after its end */
	char addresses[];
};

/* Words end with a colon, which none holds. */
static bool add_host(void *words, struct cursor text)
{
	buffer_add_cursor(words, cursor_before(&text, ":"));
	buffer_add_text(words, ":");
	return false;
}

static bool add_address(void *words, struct cursor text)
{
	struct ip ip, inner;

	if (!ip_parse(text, &ip))
		return false;
	inner = address_unwrap(&ip);
	buffer_printf(words, "%s ", ip_format(&ip).text);
	if (!ip_equal(&ip, &inner))
		buffer_printf(words, "%s ", ip_format(&inner).text);
	return false;
}

static void add_member(struct buffer *out, const char *text)
{
	buffer_add_text(out, out->size ? "," : "[");
	text_add_json(out, cursor_of_text(text ? text : ""));
}

/* As for most records, where it is not worth saying twice. */
static bool is_only(const struct buffer *hosts, const char *host)
{
	struct cursor words = buffer_view(hosts);

	return host && cursor_accept(&words, host) && cursor_is(words, ":");
}

void shape_add(struct buffer *out, const struct flows *flows, const struct parsed_record *record,
	       bool listed)
{
	const struct flow *flow =
		record->text[FIELD_FLOW] ? flows_find(flows, record->number[FIELD_FLOW]) : NULL;
	const char *host = parsed_record_host(record), *exe = record->text[FIELD_EXE];
	auto_buffer struct buffer hosts = { 0 }, addresses = { 0 };

	mentions_name(record, add_host, &hosts);
	mentions_address(record, add_address, &addresses);
	if (flow && !record->text[FIELD_ADDRESS])
		buffer_add_text(&addresses, flow->addresses);
	add_member(out, record->text[FIELD_EVENT]);
	add_member(out, record->text[FIELD_ATTEMPTED]);
	add_member(out, filter_verdict(record));
	add_member(out, describe_verdict(record));
	add_member(out, record->text[FIELD_REASON]);
	add_member(out, host);
	add_member(out, record->text[FIELD_PORT]);
	add_member(out, is_only(&hosts, host) ? "=" : buffer_text(&hosts));
	add_member(out, buffer_text(&addresses));
	add_member(out, exe || !flow ? exe : flow->exe);
	add_member(out, record->text[FIELD_STATUS]);
	buffer_printf(out, ",%d,%d,%d]", record->allowed, record->denied, listed);
}

void shape_follow(struct flows *flows, const struct parsed_record *record)
{
	bool opens = record->event == RECORD_CONNECT && record->allowed;
	const char *exe = record->text[FIELD_EXE];
	auto_buffer struct buffer texts = { 0 };
	struct flow *flow;

	if (opens || record->event == RECORD_CLOSE)
		flows_remove(flows, record->number[FIELD_FLOW]);
	if (!opens)
		return;
	mentions_address(record, add_address, &texts);
	buffer_add(&texts, "", 1);
	buffer_add_text(&texts, exe ? exe : "");
	flow = flows_get(flows, record->number[FIELD_FLOW], sizeof(*flow) + texts.size + 1);
	memcpy(flow->addresses, buffer_text(&texts), texts.size);
	flow->exe = strchr(flow->addresses, 0) + 1;
}
