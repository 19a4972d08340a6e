/* What the writer takes at its size limit, and what the folder remembers. */
#include <sys/mman.h>

#include "gateway/worker/log/allowance.h"
#include "gateway/worker/log/denial_coalescer.h"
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
static uint64_t lines_for_two(struct denial_coalescer *coalescer, unsigned int id, int size)
{
	auto_record struct record record = { "packet" };
	uint64_t before = log_record_count(writer);

	buffer_printf(&record.members, ",\"a\":\"%0*u\"", size - 7, id);
	coalescer_add_denial(coalescer, &record, REASON_BAD_PACKET);
	coalescer_add_denial(coalescer, &record, REASON_BAD_PACKET);
	return log_record_count(writer) - before;
}

TEST(folds_are_bounded_in_size_and_in_number)
{
	struct denial_coalescer *coalescer;

	open_log();
	coalescer = coalescer_new(base, writer);
	assert_int_equal(lines_for_two(coalescer, 0, COALESCER_KEY_MAX + 1), 2);
	for (unsigned int id = 0; id < COALESCER_ENTRIES_MAX; id++)
		assert_int_equal(lines_for_two(coalescer, id, COALESCER_KEY_MAX), 1);
	assert_int_equal(lines_for_two(coalescer, COALESCER_ENTRIES_MAX, COALESCER_KEY_MAX), 2);
}

/* In the pattern, A and B stand for two bytes of the number, and N for all of it. */
static bool take(struct allowances *all, const char *pattern, unsigned int number)
{
	auto_buffer struct buffer text = { 0 };
	struct destination to;

	for (const char *at = pattern; *at; at++) {
		if (*at == 'A' || *at == 'B')
			buffer_printf(&text, "%u", (*at == 'A' ? number % 250 : number / 250) + 1);
		else if (*at == 'N')
			buffer_printf(&text, "%u", number + 1);
		else
			buffer_add(&text, at, 1);
	}
	assert_true(destination_parse(buffer_view(&text), 0, &to));
	return allowance_take(all, REASON_NOT_LISTED, "packet", &to, 1);
}

struct gaps {
	uint64_t records, attempts;
	struct buffer text;
};

static void note_gap(void *context, uint64_t count, enum reason reason, const struct record *where)
{
	struct gaps *gaps = context;

	gaps->records++;
	gaps->attempts += count;
	record_print(where, &gaps->text);
}

TEST(noise_in_one_place_leaves_room_for_another)
{
	static const struct {
		const char *noise, *quiet, *where;
	} cases[] = {
		{ "nA.mB.no.test", "www.otherA.test", "\"domain\":\"no.test\"" },
		{ "nAxB.a.no.test:443", "bA.no.test:443", "\"domain\":\"a.no.test\"" },
		{ "nAxB.co.uk", "otherA.uk", "\"domain\":\"co.uk\"" },
		{ "10.1.A.B:80", "10.2.0.A:80", "\"network\":\"10.1.0.0/16\",\"ports\":\"80\"" },
		{ "A.B.0.1:80", "1.1.0.1:2A", "\"ports\":\"80\"" },
		{ "10.0.0.1:N", "10.0.0.2A:80", "\"address\":\"10.0.0.1\",\"ports\":\"" },
		{ "10.0.0.1:N", "10.0.0.1:600A", "\"address\":\"10.0.0.1\"" },
		{ "[2001:db8::A:B]:53", "[2001:db8:1::A]:53", "\"network\":\"2001:db8::/64\"" },
	};
	static struct allowances *all[ARRAY_SIZE(cases)];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct gaps gaps = { 0 };
		uint64_t lines = 0;

		all[i] = allowance_new();
		for (unsigned int n = 0; n < 50000; n++)
			lines += take(all[i], cases[i].noise, n);
		for (unsigned int n = 0; n < 20; n++)
			assert_true(take(all[i], cases[i].quiet, n));
		allowance_report(all[i], note_gap, &gaps);
		assert_in_range(lines, 10000 - 200, 15000);
		assert_in_range(gaps.records, 1, ALLOWANCE_GAPS);
		assert_int_equal(lines + gaps.attempts, 50000);
		assert_non_null(strstr(buffer_text(&gaps.text), cases[i].where));
		buffer_free(&gaps.text);
	}
}

TEST(noise_everywhere_grows_the_log_at_one_rate)
{
	static struct allowances *all;
	struct gaps gaps = { 0 };
	unsigned int lines = 0, seconds = 0;

	all = allowance_new();
	for (; seconds < 20; seconds++) {
		for (unsigned int n = 0; n < 20000; n++)
			lines += take(all, "nN.dB.tA:N", n);
		allowance_report(all, note_gap, &gaps);
		allowance_refill(all);
	}
	assert_in_range(gaps.records, 1, seconds * ALLOWANCE_GAPS);
	assert_in_range(lines, 1,
			ALLOWANCE_SHARED + seconds * ALLOWANCE_RATE +
				4 * ALLOWANCE_BREADTH * ALLOWANCE_RESERVE);
	while (allowance_refill(all))
		assert_in_range(++seconds, 1, 1000);
	buffer_free(&gaps.text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_log_takes_only_what_settles),
		cmocka_unit_test(folds_are_bounded_in_size_and_in_number),
		cmocka_unit_test(noise_in_one_place_leaves_room_for_another),
		cmocka_unit_test(noise_everywhere_grows_the_log_at_one_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
