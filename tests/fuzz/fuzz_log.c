/*
 * A log file, gzipped or not. A record that is shown holds no control character and reads back as
 * the same record, and jansson finds the same strings in it as our scanner.
 */
#include "gateway/tools/log/read/read.h"
#include "tests/fuzz/fuzz.h"

static void compare_with_jansson(const struct parsed_record *entry)
{
	auto_json json_t *record =
		json_loadb((const char *)entry->line.data, entry->line.size, 0, NULL);

	for (enum parsed_record_field field = 0; record && field < FIELD_UNKNOWN; field++) {
		const char *theirs = json_get_text(record, parsed_record_fields[field].name);

		if (parsed_record_fields[field].kind == KIND_TEXT && entry->text[field])
			assert(theirs && strcmp(theirs, entry->text[field]) == 0);
	}
}

static void check_shown(const struct parsed_record *entry)
{
	auto_buffer struct buffer shown = { 0 };
	struct parsed_record again = { 0 };
	struct cursor line;

	parsed_record_add_line(&shown, entry);
	line = buffer_view(&shown);
	assert(!memchr(line.data, '\033', line.size) && !memchr(line.data, '\0', line.size));
	fuzz_must(parsed_record_parse(&again, &line));
	assert(again.event == entry->event && again.time == entry->time);
	assert(again.allowed == entry->allowed && again.denied == entry->denied);
	assert(memcmp(again.number, entry->number, sizeof(again.number)) == 0);
	parsed_record_free(&again);
}

static void check_entry(void *count, const struct parsed_record *entry)
{
	struct cursor list = parsed_record_list(entry, FIELD_CNAMES), item;

	++*(uint64_t *)count;
	assert(entry->text[FIELD_TASK] && entry->text[FIELD_TASK_ID] && entry->text[FIELD_EVENT]);
	while (parsed_record_list_next(&list, &item))
		assert(item.size < entry->line.size);
	json_decref(parsed_record_json(entry, FIELD_LABELS));
	compare_with_jansson(entry);
	check_shown(entry);
}

static void fuzz(struct cursor input)
{
	uint64_t count = 0;
	struct log_reader reader = { .on_entry = check_entry, .context = &count };
	struct strings paths = { 0 };
	struct error err;

	reader.order = input.size % 2 ? LOG_BY_TIME : LOG_BY_FILE;
	strings_add(&paths, fuzz_file(input));
	fuzz_must(log_read(&reader, &paths, &err) == 0);
	assert(reader.tally.records == count + reader.tally.repeats);
	assert(!reader.tally.unreadable_files);
	strings_free(&paths);
}
