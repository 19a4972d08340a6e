#include "base/timestamp.h"
#include "gateway/tools/log/read/read.h"
#include "tests/unit/unit.h"

#define HEAD "{\"time\":\"2026-12-25T17:03:11.482113Z\",\"task\":\"t\",\"task_id\":\"1\","
#define RECORD(seq) HEAD "\"seq\":" #seq ",\"event\":\"dns\"}"
#define WITH(members) HEAD "\"seq\":1,\"event\":\"dns\"," members "}"
/* 2026-12-25 00:00 UTC */
#define DAY (1798156800 * TIMESTAMP_SECOND)
#define HOUR (3600 * TIMESTAMP_SECOND)

static bool parse(struct parsed_record *record, const char *line)
{
	struct cursor rest = cursor_of_text(line);

	return parsed_record_parse(record, &rest) && !rest.size;
}

TEST(fields_are_unescaped_and_typed)
{
	auto_with(parsed_record_free) struct parsed_record record = { 0 };
	struct cursor list, item;

	assert_true(parse(&record,
			  WITH("\"path\" : \"\\\"\\u00e9\\ud83d\\ude00\\u0000\\ud800\\n\", "
			       "\"port\":443,\"sent\":\"9\",\"ech\":false,\"new\":[{\"a\":-1.5e3}],"
			       "\"verdict\":\"deny\",\"cnames\":[ \"a.test\" , \"b.test\" ]")));
	assert_string_equal(record.text[FIELD_PATH], "\"\u00e9\U0001f600\\x00\ufffd\n");
	assert_int_equal(record.number[FIELD_PORT], 443);
	assert_int_equal(record.number[FIELD_COUNT], 1);
	assert_null(record.text[FIELD_SENT]);
	assert_null(record.text[FIELD_ECH]);
	assert_true(record.denied && !record.allowed && record.event == RECORD_DNS);
	assert_int_equal(record.time, DAY + 17 * HOUR + 191482113);
	list = parsed_record_list(&record, FIELD_CNAMES);
	assert_true(parsed_record_list_next(&list, &item) && cursor_is(item, "a.test"));
	assert_true(parsed_record_list_next(&list, &item) && cursor_is(item, "b.test"));
	assert_false(parsed_record_list_next(&list, &item));
}

TEST(what_is_no_record_is_refused)
{
	static const char *const lines[] = {
		"",
		"{}",
		"[]",
		HEAD "\"event\":\"dns\"}",
		WITH("\"seq\":2"),
		WITH("\"a\":01"),
		WITH("\"a\":\"\\q\""),
		WITH("\"a\":\"\t\""),
		WITH("\"a\":[1,]"),
		WITH("\"a\":tru"),
		WITH("\"a\":[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]"),
	};
	auto_with(parsed_record_free) struct parsed_record record = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_false(parse(&record, lines[i]));
	for (size_t size = 0; size < strlen(RECORD(1)); size++)
		assert_false(parsed_record_parse(
			&record, &(struct cursor){ (const uint8_t *)RECORD(1), size }));
}

TEST(times_are_read_as_people_type_them)
{
	static const struct {
		const char *text;
		int64_t moment;
	} cases[] = {
		{ "2026-12-25", DAY },
		{ "2026/12/25 1:00", DAY + HOUR },
		{ "2026-12-25T03:00:00+02:00", DAY + HOUR },
		{ "2026-12-25 00:00 -0100", DAY + HOUR },
		{ "2026-12-25 01:00:00 UTC", DAY + HOUR },
		{ "today", DAY },
		{ "yesterday", DAY - 24 * HOUR },
		{ "now", DAY + 12 * HOUR },
		{ "09:00", DAY + 9 * HOUR },
		{ "2h", DAY + 10 * HOUR },
		{ "-2h", DAY + 10 * HOUR },
		{ "1 hour 60 minutes ago", DAY + 10 * HOUR },
		{ "1 week ago", DAY - 156 * HOUR },
		{ "@1798156800", DAY },
		{ "2024-02-29", 1709164800 * TIMESTAMP_SECOND },
	};
	static const char *const wrong[] = { "",	   "5",		  "01/02/2026",
					     "2026-02-29", "2026-12-25x", "1 month",
					     "1d1w" };
	struct error err;
	int64_t moment;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(
			timestamp_parse_typed(cases[i].text, DAY + 12 * HOUR, false, &moment, &err),
			0);
		assert_int_equal(moment, cases[i].moment);
	}
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(timestamp_parse_typed(wrong[i], DAY, false, &moment, &err), -1);
	assert_int_equal(timestamp_parse_typed("2026-12-25", 0, true, &moment, &err), 0);
	assert_int_equal(moment, DAY + 24 * HOUR - 1);
}

TEST(every_day_survives_formatting)
{
	for (int64_t moment = 1, parsed; moment < 200000 * TIMESTAMP_DAY;
	     moment += TIMESTAMP_DAY + 4321) {
		assert_true(timestamp_parse(cursor_of_text(timestamp_format(moment).text), &parsed,
					    NULL));
		assert_int_equal(parsed, moment);
	}
}

static void note_seq(void *context, const struct parsed_record *record)
{
	buffer_printf(context, "%s@%d ", record->text[FIELD_SEQ], (int)record->line_number);
}

static void expect_read(const char *mode, struct cursor bytes, const char *seen, uint64_t skipped)
{
	char path[] = "/tmp/outgate-test-XXXXXX";
	gzFile file = gzdopen(mkstemp(path), mode);
	auto_buffer struct buffer out = { 0 };
	struct log_reader reader = { .on_entry = note_seq, .context = &out, .order = LOG_BY_TIME };
	struct error err;

	gzwrite(file, bytes.data, (unsigned int)bytes.size);
	gzclose(file);
	assert_int_equal(log_read(&reader, &(struct strings){ (char *[]){ path, path }, 2 }, &err),
			 0);
	unlink(path);
	assert_string_equal(buffer_text(&out), seen);
	assert_int_equal(reader.tally.skipped_lines, skipped);
	assert_int_equal(log_tally_check(&reader.tally, &err), *seen ? 0 : -1);
}

#define EXPECT_READ(text, seen, skipped)                                             \
	do {                                                                         \
		expect_read("wT", cursor_of(text, sizeof(text) - 1), seen, skipped); \
		expect_read("w", cursor_of(text, sizeof(text) - 1), seen, skipped);  \
	} while (0)

TEST(damage_hides_nothing)
{
	EXPECT_READ("", "", 0);
	EXPECT_READ("junk\n", "", 1);
	EXPECT_READ("\xef\xbb\xbf" RECORD(0) "\r\n\r\n" RECORD(1), "0@1 1@3 ", 0);
	EXPECT_READ(RECORD(0) "\njunk\n" RECORD(1) "\n" HEAD, "0@1 1@3 ", 2);
	EXPECT_READ("\0\0\0" RECORD(0) "\n" HEAD RECORD(1) RECORD(2) "\n", "0@1 1@2 2@2 ", 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_are_unescaped_and_typed),
		cmocka_unit_test(what_is_no_record_is_refused),
		cmocka_unit_test(times_are_read_as_people_type_them),
		cmocka_unit_test(every_day_survives_formatting),
		cmocka_unit_test(damage_hides_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
