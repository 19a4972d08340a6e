#include "tests/unit/unit.h"

#include <openssl/evp.h>

#include "base/base64.h"

TEST(each_length_comes_back_as_openssl_wrote_it)
{
	uint8_t bytes[256], text[2 * sizeof(bytes)];

	for (size_t size = 0; size < sizeof(bytes); size++) {
		auto_buffer struct buffer out = { 0 };
		size_t written = (size_t)EVP_EncodeBlock(text, bytes, (int)size);

		assert_true(base64_decode(cursor_of(text, written), &out));
		assert_int_equal(out.size, size);
		assert_memory_equal(out.memory, bytes, size);
		bytes[size] = (uint8_t)(size * 167);
	}
}

TEST(white_space_is_passed_over_and_any_other_flaw_gives_nothing)
{
	static const char *const flawed[] = { "QQ",	  "QQ=",  "Q===", "====",
					      "QQ==QUJD", "QU-D", "QUJD=" };
	auto_buffer struct buffer out = { 0 };

	assert_true(base64_decode(cursor_of_text(" QU\r\nJD\tRA=\n=\n"), &out));
	for (size_t i = 0; i < ARRAY_SIZE(flawed); i++)
		assert_false(base64_decode(cursor_of_text(flawed[i]), &out));
	assert_string_equal(buffer_text(&out), "ABCD");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_length_comes_back_as_openssl_wrote_it),
		cmocka_unit_test(white_space_is_passed_over_and_any_other_flaw_gives_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
