#include "tests/unit/unit.h"

#include "base/ascii.h"
#include "base/ip.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

TEST(a_failed_read_moves_nothing)
{
	struct cursor from = cursor_of("\x00\x05"
				       "abc",
				       5),
		      child;
	uint64_t number;

	assert_false(cursor_vector(&from, 2, &child));
	assert_false(cursor_until(&from, 'z', &child));
	assert_false(cursor_decimal(&from, 9, &number));
	assert_false(cursor_take(&from, 6, &child));
	assert_int_equal(from.size, 5);
}

TEST(a_cursor_is_trimmed_and_searched_within_its_bounds)
{
	struct cursor text = cursor_of(" \ta b\r\n://", 7), nothing = { 0 };

	assert_true(cursor_is(cursor_trim(text, ascii_is_space), "a b"));
	assert_true(cursor_is(cursor_trim(text, ascii_is_blank), "a b\r\n"));
	assert_int_equal(cursor_trim(nothing, ascii_is_space).size, 0);
	assert_true(cursor_ends_with(text, "\r\n"));
	assert_false(cursor_ends_with(nothing, "\n"));
	assert_ptr_equal(cursor_find(text, "a "), text.data + 2);
	assert_null(cursor_find(text, "\n:"));
	assert_null(cursor_find(nothing, "a"));
}

TEST(a_run_ends_before_any_stop_and_a_nul_is_none)
{
	struct cursor rest = cursor_of("a\0b;c&d", 7);

	assert_int_equal(cursor_before(&rest, "&;").size, 3);
	assert_int_equal(cursor_before(&rest, "&;").size, 0);
	assert_true(cursor_is(cursor_before(&rest, "#"), ";c&d"));
	assert_int_equal(rest.size, 0);
}

TEST(decimals_do_not_overflow)
{
	struct cursor most = cursor_of_text("18446744073709551615");
	struct cursor more = cursor_of_text("18446744073709551616");
	uint64_t number = 0;

	assert_true(cursor_decimal(&most, UINT64_MAX, &number));
	assert_true(number == UINT64_MAX);
	assert_false(cursor_decimal(&more, UINT64_MAX, &number));
}

TEST(a_buffer_keeps_order_and_frees_itself)
{
	struct buffer buffer = { 0 };
	uint8_t in = 0, out = 0;

	srandom(1);
	for (int round = 0; round < 2000; round++) {
		for (long n = random() % 100; n; n--, in++)
			buffer_add(&buffer, &in, 1);
		for (long n = random() % 100; n && buffer.size; n--, out++) {
			assert_int_equal(buffer_view(&buffer).data[0], out);
			buffer_consume(&buffer, 1);
		}
	}
	buffer_consume(&buffer, buffer.size);
	assert_null(buffer.memory);
}

TEST(addresses_have_one_spelling)
{
	static const char *const bad[] = { "127.1",	 "0x7f.0.0.1",	"010.0.0.1",
					   "[::1]",	 "fe80::1%1",	"",
					   "10.0.0.1/8", "10.0.0.0/33", "10.0.0.0/" };
	struct ip_range range;
	struct ip ip;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(ip_parse_range(cursor_of_text(bad[i]), &range));
	assert_false(ip_parse(cursor_of("10.0.0.1\0x", 10), &ip));
	assert_true(ip_parse_range(cursor_of_text("100.64.0.0/10"), &range));
	assert_true(ip_parse(cursor_of_text("100.127.255.255"), &ip));
	assert_true(ip_in_range(&ip, &range));
	assert_true(ip_parse(cursor_of_text("100.128.0.0"), &ip));
	assert_false(ip_in_range(&ip, &range));
	assert_true(ip_parse(cursor_of_text("6440::"), &ip));
	assert_false(ip_in_range(&ip, &range));
}

TEST(nothing_printable_steers_a_terminal)
{
	auto_free char *text = text_printable("a\x1b[2J\n\xc2\x9b\xe2\x80\xae\xff\xc0\xafü\"");

	assert_string_equal(text, "a\\x1b[2J\\x0a\\u009b\\u202e\\xff\\xc0\\xafü\"");
}

TEST(any_bytes_make_valid_json)
{
	auto_json json_t *kept = json_of_text("\"\\\n\xe2\x80\xae\xf0\x9f\x90\x88");

	assert_string_equal(json_string_value(kept), "\"\\\n\xe2\x80\xae\xf0\x9f\x90\x88");
	srandom(2);
	for (int round = 0; round < 20000; round++) {
		auto_buffer struct buffer quoted = { 0 };
		auto_json json_t *parsed = NULL;
		uint8_t bytes[6];

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (uint8_t)random();
		text_add_json(&quoted, cursor_of(bytes, sizeof(bytes)));
		parsed = json_loads(buffer_text(&quoted), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
		assert_true(json_is_string(parsed));
	}
}

static uint64_t parsed(int (*parse)(struct cursor, uint64_t *, struct error *), const char *text)
{
	struct error err;
	uint64_t value;

	return parse(cursor_of_text(text), &value, &err) < 0 ? UINT64_MAX : value;
}

TEST(sizes_and_spans_read_as_people_write_them)
{
	assert_int_equal(parsed(units_parse_size, "5MB"), 5000000);
	assert_int_equal(parsed(units_parse_size, "1.5 gib"), 3 << 29);
	assert_int_equal(parsed(units_parse_size, "512"), 512);
	assert_int_equal(parsed(units_parse_size, "5M"), UINT64_MAX);
	assert_int_equal(parsed(units_parse_size, "1.5"), UINT64_MAX);
	assert_int_equal(parsed(units_parse_size, "99999999999TB"), UINT64_MAX);
	assert_int_equal(parsed(units_parse_duration, "1h30m"), 5400000);
	assert_int_equal(parsed(units_parse_duration, "0.25s"), 250);
	assert_int_equal(parsed(units_parse_duration, "60"), UINT64_MAX);
	assert_int_equal(parsed(units_parse_duration, ""), UINT64_MAX);
	assert_string_equal(units_format_size(999).text, "999 B");
	assert_string_equal(units_format_size(999999).text, "1.0 MB");
	assert_string_equal(units_exact_size(UINT64_C(1) << 40).text, "1024GiB");
	assert_string_equal(units_exact_size(1500000).text, "1500kB");
	assert_string_equal(units_exact_size(0).text, "0B");
	assert_string_equal(units_exact_duration(5400000).text, "90m");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_failed_read_moves_nothing),
		cmocka_unit_test(a_cursor_is_trimmed_and_searched_within_its_bounds),
		cmocka_unit_test(a_run_ends_before_any_stop_and_a_nul_is_none),
		cmocka_unit_test(decimals_do_not_overflow),
		cmocka_unit_test(a_buffer_keeps_order_and_frees_itself),
		cmocka_unit_test(addresses_have_one_spelling),
		cmocka_unit_test(nothing_printable_steers_a_terminal),
		cmocka_unit_test(any_bytes_make_valid_json),
		cmocka_unit_test(sizes_and_spans_read_as_people_write_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
