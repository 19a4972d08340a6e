#include "tests/unit/unit.h"

#include <openssl/sha.h>

#include "gateway/shared/sha1.h"

TEST(each_length_gives_what_openssl_gives)
{
	uint8_t bytes[300], ours[SHA1_SIZE], theirs[SHA1_SIZE];

	for (size_t size = 0; size < sizeof(bytes); size++) {
		sha1_checksum(cursor_of(bytes, size), ours);
		assert_memory_equal(ours, SHA1(bytes, size, theirs), SHA1_SIZE);
		bytes[size] = ours[0];
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_length_gives_what_openssl_gives),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
