#include "tests/unit/unit.h"

#include "base/cleanup.h"
#include "base/percent.h"

static const struct {
	const char *text, *once, *fully;
	bool valid;
} cases[] = {
	{ "", "", "", true },
	{ "a%2Fb%2f", "a/b/", "a/b/", true },
	{ "%252e", "%2e", ".", true },
	{ "%25%32%65", "%2e", ".", true },
	{ "x%25252541", "x%252541", "xA", true },
	{ "%4%31", "%41", "A", false },
	{ "%%41", "%A", "%A", false },
	{ "%u002e", "%u002e", "%u002e", false },
	{ "50%", "50%", "50%", false },
	{ "%4", "%4", "%4", false },
};

TEST(escapes_are_undone_once_or_fully)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cursor text = cursor_of_text(cases[i].text);
		char once[16] = "", fully[16] = "";

		once[percent_decode(text, PERCENT_ONCE, (uint8_t *)once)] = '\0';
		fully[percent_decode(text, PERCENT_FULLY, (uint8_t *)fully)] = '\0';
		assert_string_equal(once, cases[i].once);
		assert_string_equal(fully, cases[i].fully);
		assert_int_equal(percent_is_valid(text), cases[i].valid);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(escapes_are_undone_once_or_fully),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
