#include "gateway/tools/log/export/mapped_record.h"

#include "base/memory.h"
#include "base/text.h"
#include "gateway/tools/log/findings/describe.h"

struct document document_start(const struct entry *entry)
{
	auto_buffer struct buffer line = { 0 };
	json_t *rest;

	entry_add_line(&line, entry);
	rest = json_loads(buffer_text(&line), JSON_ALLOW_NUL, NULL);
	/* Such as a number beyond 64 bits, which is JSON, but too much for jansson. */
	if (!rest)
		rest = json_pack("{ss}", "original", buffer_text(&line));
	json_object_del(rest, "time");
	return (struct document){ entry, mem_check(json_object()), mem_check(rest) };
}

void document_set(struct document *document, const char *path, json_t *value)
{
	json_t *parent = document->out;

	if (!value)
		return;
	for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
		size_t size = (size_t)(dot - path);

		if (!json_object_getn(parent, path, size))
			json_object_setn_new(parent, path, size, json_object());
		parent = json_object_getn(parent, path, size);
	}
	json_object_set_new(parent, path, value);
}

void document_set_text(struct document *document, const char *path, const char *text)
{
	document_set(document, path, text ? json_string(text) : NULL);
}

void document_set_number(struct document *document, const char *path, uint64_t number)
{
	document_set(document, path, json_integer((json_int_t)number));
}

void document_move(struct document *document, const struct document_move *moves)
{
	for (; moves->path; moves++) {
		const char *name = entry_fields[moves->field].name;
		json_t *value = json_object_get(document->rest, name);

		if (!document->entry->text[moves->field])
			continue;
		document_set(document, moves->path,
			     value ? json_incref(value)
				   : entry_json(document->entry, moves->field));
		json_object_del(document->rest, name);
	}
}

json_t *document_answers(const struct document *document, const char *data_key)
{
	static const enum entry_field fields[] = { FIELD_CNAMES, FIELD_ADDRESSES };
	auto_json json_t *answers = mem_check(json_array());

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		struct cursor list = entry_list(document->entry, fields[i]), item;

		while (entry_list_next(&list, &item)) {
			const char *type = memchr(item.data, ':', item.size) ? "AAAA" : "A";

			json_array_append_new(answers,
					      json_pack("{ss ss%}", "type",
							fields[i] == FIELD_CNAMES ? "CNAME" : type,
							data_key, item.data, item.size));
		}
	}
	return json_array_size(answers) ? take_pointer(&answers) : NULL;
}

const char *document_protocol(const struct entry *entry, uint64_t *number)
{
	/* Our names, and the keywords and numbers of IANA's registry. */
	static const struct {
		const char *name, *keyword;
		uint8_t number;
	} protocols[] = { { "tcp", "tcp", 6 },
			  { "udp", "udp", 17 },
			  { "icmp", "icmp", 1 },
			  { "icmpv6", "ipv6-icmp", 58 } };
	bool stream = entry->event == ENTRY_CONNECT || entry->event == ENTRY_HTTP ||
		      entry->event == ENTRY_TLS || entry->event == ENTRY_CLOSE;
	const char *name = stream ? "tcp" : entry->text[FIELD_PROTOCOL];
	struct cursor digits = entry_list(entry, FIELD_PROTOCOL);

	for (size_t i = 0; name && i < ARRAY_SIZE(protocols); i++) {
		*number = protocols[i].number;
		if (strcmp(name, protocols[i].name) == 0)
			return protocols[i].keyword;
	}
	return cursor_decimal(&digits, UINT8_MAX, number) && !digits.size ? name : NULL;
}

void document_finish(struct document *document, const char *rest_path, struct buffer *out)
{
	auto_buffer struct buffer words = { 0 }, printable = { 0 };

	describe_entry(&words, document->entry);
	text_add_printable(&printable, buffer_view(&words));
	document_set_text(document, "message", buffer_text(&printable));
	document_set(document, rest_path, document->rest);
	json_add_printable(out, document->out);
	json_decref(document->out);
}
