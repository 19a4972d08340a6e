#include "gateway/tools/log/read/mentions.h"

#define FIELDS(...) ((const enum parsed_record_field[]){ __VA_ARGS__, FIELD_UNKNOWN })

static bool in_fields(const struct parsed_record *record, const enum parsed_record_field *fields,
		      mentions_test *test, void *context)
{
	for (; *fields != FIELD_UNKNOWN; fields++) {
		struct cursor text = parsed_record_list(record, *fields), item;
		bool is_list = parsed_record_fields[*fields].kind == KIND_LIST;

		if (!is_list && text.size && test(context, text))
			return true;
		while (is_list && parsed_record_list_next(&text, &item))
			if (test(context, item))
				return true;
	}
	return false;
}

/* Of a flow that has no `close` yet, or never gets one, only checkpoints tell the bytes. */
static bool in_open_flows(const struct parsed_record *record, const char *member,
			  mentions_test *test, void *context)
{
	auto_json json_t *flows = parsed_record_json(record, FIELD_OPEN);

	for (size_t i = 0; i < json_array_size(flows); i++) {
		const char *text = json_get_text(json_array_get(flows, i), member);

		if (text && test(context, cursor_of_text(text)))
			return true;
	}
	return false;
}

bool mentions_name(const struct parsed_record *record, mentions_test *test, void *context)
{
	return in_fields(
		       record,
		       FIELDS(FIELD_HOST, FIELD_SNI, FIELD_HOST_HEADER, FIELD_CNAMES, FIELD_DOMAIN),
		       test, context) ||
	       in_open_flows(record, "host", test, context);
}

bool mentions_address(const struct parsed_record *record, mentions_test *test, void *context)
{
	return in_fields(record,
			 FIELDS(FIELD_ADDRESS, FIELD_ADDRESSES, FIELD_SERVER, FIELD_STANDIN), test,
			 context) ||
	       in_open_flows(record, "address", test, context);
}

bool mentions_answer(const struct parsed_record *record, mentions_test *test, void *context)
{
	return in_fields(record, FIELDS(FIELD_ADDRESSES, FIELD_CNAMES), test, context);
}

bool mentions_open(const struct parsed_record *record, mentions_test *test, void *context)
{
	return in_open_flows(record, "host", test, context) ||
	       in_open_flows(record, "address", test, context);
}
