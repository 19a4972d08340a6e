#include "gateway/tools/watch/wording.h"
#include "tests/unit/unit.h"

TEST(a_flow_is_named_with_a_clear_port_and_direction)
{
	static const char *const cases[][2] = {
		{ "{\"host\": \"a.test\", \"address\": \"2001:db8::1\", \"port\": 443}",
		  "a.test:443" },
		{ "{\"address\": \"2001:db8::1\", \"port\": 443}", "[2001:db8::1]:443" },
		{ "{\"address\": \"192.0.2.1\", \"port\": 80, \"via\": \"inbound\"}",
		  "inbound 192.0.2.1:80" },
		{ "{\"host\": 7}", "?:0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_json json_t *flow = json_loads(cases[i][0], 0, NULL);
		auto_buffer struct buffer out = { 0 };

		wording_add_destination(&out, flow);
		assert_string_equal(buffer_text(&out), cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_flow_is_named_with_a_clear_port_and_direction),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
