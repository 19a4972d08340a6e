/* What the writer takes at its size limit. */
#include <sys/mman.h>

#include "gateway/log/writer.h"
#include "tests/unit/unit.h"

static const struct record plain = { "checkpoint" }, settling = { "end", .settles = true };
static struct log *writer;
static int file, signatures_asked;

static bool sign(void *context, const uint8_t digest[SIGNATURE_DIGEST_SIZE],
		 uint8_t signature[SIGNATURE_SIZE])
{
	signatures_asked++;
	return false;
}

static uint64_t written(void)
{
	log_flush(writer);
	return (uint64_t)lseek(file, 0, SEEK_CUR);
}

TEST(a_full_log_takes_only_what_settles)
{
	uint64_t full;

	file = memfd_create("log", MFD_CLOEXEC);
	writer = log_new(event_base_new(), &(struct log_plan){ file, "task", "id", .sign = sign });
	assert_true(log_add(writer, &plain));
	log_set_limit(writer, written());
	assert_true(log_commit(writer));
	assert_true(log_add(writer, &plain));
	assert_false(log_commit(writer));

	full = written();
	log_set_limit(writer, UINT64_MAX);
	assert_false(log_add(writer, &plain));
	assert_false(log_add_signed(writer, &plain, NULL));
	assert_int_equal(written(), full);
	assert_int_equal(signatures_asked, 0);

	assert_true(log_add(writer, &settling));
	assert_true(log_add_signed(writer, &settling, NULL));
	assert_true(written() > full);
	assert_int_equal(signatures_asked, 1);
	assert_int_equal(log_record_count(writer), 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_log_takes_only_what_settles),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
