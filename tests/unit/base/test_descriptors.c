#include "tests/unit/unit.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/descriptors.h"

TEST(no_more_descriptors_arrive_than_there_is_room_for)
{
	char byte = 'x';
	struct iovec part = { &byte, 1 };
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	for (size_t most = 0; most <= 4; most++) {
		const int sent[] = { ends[0], ends[0], ends[0] };
		int fds[5] = { -1, -1, -1, -1, -1 };
		size_t count = 99;

		assert_int_equal(descriptors_send(ends[0], &part, 1, sent, ARRAY_SIZE(sent), 0), 1);
		assert_int_equal(descriptors_receive(ends[1], part, fds, most, &count, 0), 1);
		assert_int_equal(count, most < 3 ? most : 3);
		assert_int_equal(fds[count], -1);
		while (count--) {
			assert_int_equal(fcntl(fds[count], F_GETFD), FD_CLOEXEC);
			close(fds[count]);
		}
	}
	close(ends[0]);
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_more_descriptors_arrive_than_there_is_room_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
