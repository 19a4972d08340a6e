/* What nghttp2 refuses first, and the translation must refuse by itself. */
#include "gateway/http/http2.h"
#include "tests/unit/http_stream.h"
#include "tests/unit/unit.h"

static const char *add(struct http2_block *block, const char *name, const char *value)
{
	return http2_add_field(block, cursor_of_text(name), cursor_of_text(value));
}

TEST(no_field_adds_a_line_or_a_word_or_frames_the_body)
{
	static const char *const fields[][2] = {
		{ "a", "b\r\nc: d" },
		{ "a", "b\nc: d" },
		{ "a: b\r\nc", "d" },
		{ "", "a" },
		{ "A", "b" },
		{ ":path", "/a b" },
		{ ":authority", "a\r\nb:c" },
		{ ":method", "PUT" },
		{ ":protocol", "websocket" },
		{ "transfer-encoding", "chunked" },
		{ "connection", "close" },
		{ "upgrade", "h2c" },
		{ "content-length", "1, 1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		auto_with(http2_block_free) struct http2_block block = { 0 };

		assert_null(add(&block, ":method", "GET"));
		assert_non_null(add(&block, fields[i][0], fields[i][1]));
	}
}

TEST(a_path_cannot_name_another_host)
{
	auto_with(http2_block_free) struct http2_block block = { 0 };
	auto_buffer struct buffer out = { 0 };
	struct http2_shape shape;

	assert_null(add(&block, ":method", "GET"));
	assert_null(add(&block, ":scheme", "https"));
	assert_null(add(&block, ":path", "https://no.test/"));
	assert_non_null(http2_write_request(&block, true, &out, &shape));
	assert_int_equal(out.size, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_field_adds_a_line_or_a_word_or_frames_the_body),
		cmocka_unit_test(a_path_cannot_name_another_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
