#include "tests/unit/unit.h"

#include <linux/sock_diag.h>

#include "gateway/worker/io/socket_memory.h"

static int32_t counters[SK_MEMINFO_VARS];

/* Stands in for the kernel, whose races a test cannot bring about. */
int getsockopt(int fd, int level, int option, void *value, socklen_t *size)
{
	if (level != SOL_SOCKET || option != SO_MEMINFO)
		return -1;
	memcpy(value, counters, sizeof(counters));
	return 0;
}

/* Reviews a download whose two sockets both show `value` for `counter`. */
static bool review_with(struct socket_share *share, size_t counter, int32_t value)
{
	struct peer client = { .fd = INT_MAX }, server = { .fd = INT_MAX, .dialled = true };

	memset(counters, 0, sizeof(counters));
	counters[SK_MEMINFO_RCVBUF] = counters[SK_MEMINFO_SNDBUF] = 128 * 1024;
	counters[counter] = value;
	return socket_memory_account((struct socket_pair){ share, &client, &server, 100, 1 << 24 });
}

TEST(a_counter_below_zero_ends_no_flow)
{
	for (size_t counter = 0; counter < SK_MEMINFO_VARS; counter++) {
		struct socket_share share = { 0 };

		assert_true(review_with(&share, counter, -4096));
		assert_false(socket_memory_is_full());
		socket_memory_release(&share);
	}
}

TEST(a_released_flow_gives_back_all_that_it_was_charged)
{
	struct socket_share share = { 0 };

	assert_false(review_with(&share, SK_MEMINFO_WMEM_QUEUED, INT32_MAX));
	assert_true(socket_memory_is_full());
	socket_memory_release(&share);
	assert_false(socket_memory_is_full());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_counter_below_zero_ends_no_flow),
		cmocka_unit_test(a_released_flow_gives_back_all_that_it_was_charged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
