#include "gateway/shared/log/log_record.h"

#include "base/memory.h"
#include "base/text.h"

void record_free(struct record *record)
{
	buffer_free(&record->members);
}

static struct buffer *add_key(struct record *record, const char *key)
{
	/* Room for a usual record at once, which saves growing in steps. */
	if (!record->members.memory)
		buffer_reserve(&record->members, 512);
	buffer_add_text(&record->members, ",\"");
	buffer_add_text(&record->members, key);
	buffer_add_text(&record->members, "\":");
	return &record->members;
}

static struct buffer *add_item(struct record *record)
{
	struct cursor last = buffer_view(&record->members);

	if (cursor_skip(&last, last.size - 1) && !cursor_is(last, "["))
		buffer_add_text(&record->members, ",");
	return &record->members;
}

void record_text(struct record *record, const char *key, const char *text)
{
	if (text)
		record_bytes(record, key, cursor_of_text(text));
}

void record_bytes(struct record *record, const char *key, struct cursor text)
{
	text_add_json(add_key(record, key), text);
}

void record_hex(struct record *record, const char *key, struct cursor bytes)
{
	buffer_add_text(add_key(record, key), "\"");
	text_add_hex(&record->members, bytes);
	buffer_add_text(&record->members, "\"");
}

void record_number(struct record *record, const char *key, uint64_t number)
{
	char digits[20];
	size_t first = sizeof(digits);

	do
		digits[--first] = (char)('0' + number % 10);
	while (number /= 10);
	buffer_add(add_key(record, key), digits + first, sizeof(digits) - first);
}

void record_flag(struct record *record, const char *key, bool flag)
{
	if (flag)
		buffer_add_text(add_key(record, key), "true");
}

void record_ip(struct record *record, const char *key, const struct ip *ip)
{
	if (ip->family)
		record_text(record, key, ip_format(ip).text);
}

void record_ips(struct record *record, const char *key, const struct ip *ips, size_t count)
{
	if (!count)
		return;
	record_begin_array(record, key);
	for (size_t i = 0; i < count; i++)
		record_item_text(record, cursor_of_text(ip_format(&ips[i]).text));
	record_end_array(record);
}

void record_texts(struct record *record, const char *key, const char *const *texts, size_t count)
{
	if (!count)
		return;
	record_begin_array(record, key);
	for (size_t i = 0; i < count; i++)
		record_item_text(record, cursor_of_text(texts[i]));
	record_end_array(record);
}

void record_json(struct record *record, const char *key, const json_t *value)
{
	if (value)
		json_add_printable(add_key(record, key), value);
}

void record_destination(struct record *record, const struct destination *destination)
{
	if (destination->name.size)
		record_text(record, "host", destination->name.text);
	else
		record_ip(record, "address", &destination->address);
	if (destination->port)
		record_number(record, "port", destination->port);
}

void record_members(struct record *record, const struct record *other)
{
	buffer_add_cursor(&record->members, buffer_view(&other->members));
}

void record_object(struct record *record, const char *key, const struct record *inner)
{
	record_print(inner, add_key(record, key));
}

void record_begin_array(struct record *record, const char *key)
{
	buffer_add_text(add_key(record, key), "[");
}

void record_item_text(struct record *record, struct cursor text)
{
	text_add_json(add_item(record), text);
}

void record_item_object(struct record *record, const struct record *inner)
{
	record_print(inner, add_item(record));
}

void record_item_array(struct record *record)
{
	buffer_add_text(add_item(record), "[");
}

void record_end_array(struct record *record)
{
	buffer_add_text(&record->members, "]");
}

void record_print(const struct record *record, struct buffer *out)
{
	struct cursor members = buffer_view(&record->members);

	cursor_accept(&members, ",");
	buffer_add_text(out, "{");
	buffer_add_cursor(out, members);
	buffer_add_text(out, "}");
}
