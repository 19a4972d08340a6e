#include "tests/unit/unit.h"

#include <arpa/inet.h>

#include "base/ip.h"

TEST(ipv4_is_spelt_as_inet_ntop_spells_it)
{
	for (unsigned int value = 0; value < 4 * 256; value++) {
		struct ip ip = { AF_INET, { 255, 0, 100, 10 } };
		char expected[INET_ADDRSTRLEN];

		ip.bytes[value / 256] = (uint8_t)value;
		assert_non_null(inet_ntop(AF_INET, ip.bytes, expected, sizeof(expected)));
		assert_string_equal(ip_format(&ip).text, expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ipv4_is_spelt_as_inet_ntop_spells_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
