#include "gateway/tools/log/export/mapped_record.h"

#include "base/json_keys.h"
#include "base/memory.h"
#include "base/text.h"
#include "gateway/tools/log/findings/describe.h"

struct mapped_record mapped_record_start(const struct parsed_record *entry)
{
	auto_buffer struct buffer line = { 0 };
	json_t *rest;

	parsed_record_add_line(&line, entry);
	rest = json_loads(buffer_text(&line), JSON_ALLOW_NUL, NULL);
	/* Such as a number beyond 64 bits, which is JSON, but too much for jansson. */
	if (!rest)
		rest = json_pack("{ss}", "original", buffer_text(&line));
	json_object_del(rest, "time");
	return (struct mapped_record){ entry, mem_check(json_object()), mem_check(rest) };
}

void mapped_record_set(struct mapped_record *document, const char *path, json_t *value)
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

void mapped_record_set_text(struct mapped_record *document, const char *path, const char *text)
{
	mapped_record_set(document, path, text ? json_string(text) : NULL);
}

void mapped_record_set_number(struct mapped_record *document, const char *path, uint64_t number)
{
	mapped_record_set(document, path, json_integer((json_int_t)number));
}

void mapped_record_move_one(struct mapped_record *document, enum parsed_record_field field,
			    const char *path)
{
	const char *name = parsed_record_fields[field].name;
	json_t *value;

	if (!document->entry->text[field])
		return;
	value = json_incref(json_object_get(document->rest, name));
	mapped_record_set(document, path, value ?: parsed_record_json(document->entry, field));
	json_object_del(document->rest, name);
}

void mapped_record_move(struct mapped_record *document, const struct mapped_record_move *moves)
{
	for (; moves->path; moves++)
		mapped_record_move_one(document, moves->field, moves->path);
}

bool mapped_record_move_process(struct mapped_record *document, const char *path,
				const char *exe_path)
{
	const char *exe = document->entry->text[FIELD_EXE];
	struct mapped_record process = { 0 };

	if (!exe)
		return false;
	process.out = mem_check(json_pack("{so* so}", "pid",
					  parsed_record_json(document->entry, FIELD_PID), "name",
					  json_of_text(basename(exe))));
	mapped_record_set(&process, exe_path, json_of_text(exe));
	mapped_record_set(document, path, process.out);
	json_object_del(document->rest, "process");
	return true;
}

json_t *mapped_record_answers(const struct mapped_record *document, const char *data_key)
{
	static const enum parsed_record_field fields[] = { FIELD_CNAMES, FIELD_ADDRESSES };
	auto_json json_t *answers = mem_check(json_array());

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		struct cursor list = parsed_record_list(document->entry, fields[i]), item;

		while (parsed_record_list_next(&list, &item)) {
			const char *type = memchr(item.data, ':', item.size) ? "AAAA" : "A";

			json_array_append_new(answers,
					      json_pack("{ss ss%}", "type",
							fields[i] == FIELD_CNAMES ? "CNAME" : type,
							data_key, item.data, item.size));
		}
	}
	return json_array_size(answers) ? take_pointer(&answers) : NULL;
}

const char *mapped_record_protocol(const struct parsed_record *entry, uint64_t *number)
{
	/* Our names, and the keywords and numbers of IANA's registry. */
	static const struct {
		const char *name, *keyword;
		uint8_t number;
	} protocols[] = { { "tcp", "tcp", 6 },
			  { "udp", "udp", 17 },
			  { "icmp", "icmp", 1 },
			  { "icmpv6", "ipv6-icmp", 58 } };
	bool stream = entry->event == RECORD_CONNECT || entry->event == RECORD_HTTP ||
		      entry->event == RECORD_RESPONSE || entry->event == RECORD_TLS ||
		      entry->event == RECORD_CLOSE || entry->event == RECORD_INBOUND;
	const char *name = stream ? "tcp" : entry->text[FIELD_PROTOCOL];
	struct cursor digits = parsed_record_list(entry, FIELD_PROTOCOL);

	for (size_t i = 0; name && i < ARRAY_SIZE(protocols); i++) {
		*number = protocols[i].number;
		if (strcmp(name, protocols[i].name) == 0)
			return protocols[i].keyword;
	}
	return cursor_decimal(&digits, UINT8_MAX, number) && !digits.size ? name : NULL;
}

void mapped_record_finish(struct mapped_record *document, const char *rest_path, struct buffer *out)
{
	auto_buffer struct buffer words = { 0 }, printable = { 0 };

	describe_entry(&words, document->entry);
	text_add_printable(&printable, buffer_view(&words));
	mapped_record_set_text(document, "message", buffer_text(&printable));
	mapped_record_set(document, rest_path, document->rest);
	json_add_printable(out, document->out);
	json_decref(document->out);
}
