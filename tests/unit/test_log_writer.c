/* What the writer takes at its size limit, and what the folder remembers. */
#include <sys/mman.h>

#include "gateway/log/fold.h"
#include "tests/unit/unit.h"

static const struct record plain = { "checkpoint" }, settling = { "end", .settles = true };
static struct event_base *base;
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

/* A log lasts as long as its process; the loop keeps it within LeakSanitizer's reach. */
static void open_log(void)
{
	if (!base)
		base = event_base_new();
	file = memfd_create("log", MFD_CLOEXEC);
	writer = log_new(base, &(struct log_plan){ file, "task", "id", .sign = sign });
}

TEST(a_full_log_takes_only_what_settles)
{
	uint64_t full;

	open_log();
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

/* How many lines a denial of this size takes when it comes twice. */
static uint64_t lines_for_two(struct folder *folder, unsigned int id, int size)
{
	auto_record struct record record = { "packet" };
	uint64_t before = log_record_count(writer);

	buffer_printf(&record.members, ",\"a\":\"%0*u\"", size - 7, id);
	fold_denial(folder, &record, REASON_BAD_PACKET);
	fold_denial(folder, &record, REASON_BAD_PACKET);
	return log_record_count(writer) - before;
}

TEST(folds_are_bounded_in_size_and_in_number)
{
	struct folder *folder;

	open_log();
	folder = fold_new(base, writer);
	assert_int_equal(lines_for_two(folder, 0, FOLD_KEY_MAX + 1), 2);
	for (unsigned int id = 0; id < FOLD_ENTRIES_MAX; id++)
		assert_int_equal(lines_for_two(folder, id, FOLD_KEY_MAX), 1);
	assert_int_equal(lines_for_two(folder, FOLD_ENTRIES_MAX, FOLD_KEY_MAX), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_log_takes_only_what_settles),
		cmocka_unit_test(folds_are_bounded_in_size_and_in_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
