/* The monitor finds where a dead worker's log stands, whatever the worker claims. */
#include <sys/mman.h>

#include "base/file.h"
#include "gateway/monitor/log/orphaned_log.h"
#include "tests/unit/unit.h"

#define RECORD(seq, event) \
	"{\"task\":\"t\",\"task_id\":\"id\",\"seq\":" #seq ",\"event\":\"" event "\"}"
#define WHOLE RECORD(0, "start") "\n" RECORD(1, "allow") "\n"

static char place[] = "a regular file";
static struct logfile file = { .task_id = "id" };
static struct log_position position;

/* The worker died within a write, which began after record 0. */
static bool settle(const char *text, uint64_t writing)
{
	struct log_progress progress = { .positions[1].seq = 1, .current = 77, .writing = writing };

	file.fd = memfd_create("log", 0);
	assert_int_equal(file_write_all(file.fd, cursor_of_text(text)), 0);
	return orphaned_log_settle(&file, &progress, &position);
}

TEST(a_torn_line_is_cut_off_and_the_chain_goes_on_before_it)
{
	const uint64_t claims[] = { sizeof(RECORD(1, "allow")) + 8, UINT64_MAX };
	uint8_t digest[SIGNATURE_DIGEST_SIZE];

	file.place = place;
	signature_digest(cursor_of_text(RECORD(1, "allow")), digest);
	for (size_t i = 0; i < 2; i++) {
		assert_true(settle(WHOLE "{\"task\":", claims[i]));
		assert_int_equal(position.seq, 2);
		assert_memory_equal(position.prev, digest, sizeof(digest));
		assert_int_equal(lseek(file.fd, 0, SEEK_END), strlen(WHOLE));
	}
}

TEST(a_log_is_not_ended_twice)
{
	file.place = place;
	assert_false(settle(WHOLE RECORD(2, "end") "\n", 1000));
}

TEST(a_pipe_is_not_ended_within_a_write)
{
	file.place = NULL;
	assert_false(settle(WHOLE, 10));
	assert_true(settle(WHOLE, 0));
}

TEST(wild_totals_leave_the_record_readable)
{
	struct log_progress progress;
	auto_json json_t *end = NULL;

	memset(&progress, 0xff, sizeof(progress));
	assert_true(settle(WHOLE, 0));
	end = orphaned_log_end(&file, "t", &progress, &position, NULL);
	assert_string_equal(json_string_value(json_object_get(end, "cause")), "failure");
	assert_false(orphaned_log_settle(&file, &progress, &position));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_torn_line_is_cut_off_and_the_chain_goes_on_before_it),
		cmocka_unit_test(a_log_is_not_ended_twice),
		cmocka_unit_test(a_pipe_is_not_ended_within_a_write),
		cmocka_unit_test(wild_totals_leave_the_record_readable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
