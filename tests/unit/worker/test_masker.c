/* The masker and the ranges around it, on seeded random secrets, texts and splits. */
#include <ctype.h>
#include <openssl/evp.h>
#include <sys/param.h>

#include "base/memory.h"
#include "gateway/worker/secrets/echo_scope.h"
#include "gateway/worker/secrets/range.h"
#include "tests/unit/unit.h"
#include "tests/unit/wire.h"

#define ROUNDS 400
#define TOKEN_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
#define AWKWARD_BYTES "aeuxAB0259\\\\%%&&#;+/=\"'<>"

static uint64_t seed;
static struct secrets secrets;
static struct masker masker;
static const char *value, *placeholder;

static size_t below(size_t bound)
{
	return wire_random(&seed, bound);
}

static void add_random(struct buffer *out, const char *alphabet, size_t size)
{
	while (size--)
		buffer_add(out, &alphabet[below(strlen(alphabet))], 1);
}

static int forget(void **state)
{
	if (masker.needles)
		needles_free((struct needles *)masker.needles);
	masker_free(&masker);
	masker = (struct masker){ NULL };
	secret_free_all(&secrets);
	seed = seed ? seed : 1;
	return 0;
}

static void use_secret(const char *text)
{
	struct error err;

	forget(NULL);
	assert_int_equal(secret_add(&secrets, "TOKEN", cursor_of_text(text), &err), 0);
	masker = (struct masker){ needles_new(&secrets), 1 };
	value = secrets.items[0].value;
	placeholder = secrets.items[0].placeholder;
}

static void use_random_secret(const char *alphabet)
{
	auto_buffer struct buffer text = { 0 };

	forget(NULL);
	add_random(&text, alphabet, 8 + below(50));
	use_secret(buffer_text(&text));
}

/* In pieces of at most `most` bytes. */
static void mask(struct cursor text, size_t most, struct buffer *out)
{
	struct cursor piece;

	while (text.size && cursor_take(&text, 1 + below(MIN(most, text.size)), &piece)) {
		masker_add(&masker, piece, out);
		assert_true(masker.held.size <= needles_reach(masker.needles, 1));
	}
	masker_finish(&masker, out);
}

static void assert_masked(struct cursor text, struct cursor expected)
{
	static const size_t piece_sizes[] = { 1, 7, 1000 };

	for (size_t i = 0; i < ARRAY_SIZE(piece_sizes); i++) {
		auto_buffer struct buffer out = { 0 };

		mask(text, piece_sizes[i], &out);
		assert_int_equal(out.size, expected.size);
		assert_memory_equal(buffer_text(&out), expected.data, expected.size);
	}
}

/* Styles 0 to 2 are backslashes, 3 and 4 percent signs, 5 to 7 HTML, and 8 leaves it alone. */
static void add_escaped(struct buffer *out, struct cursor text, size_t style)
{
	for (uint8_t byte; cursor_u8(&text, &byte);) {
		if (isalnum(byte) || style == 8 || (style == 7 && byte != '&'))
			buffer_add(out, &byte, 1);
		else if (style < 3)
			buffer_printf(out,
				      style == 2 ? "\\%c"
				      : style	 ? "\\x%02x"
						 : "\\u%04x",
				      byte);
		else if (style < 5)
			buffer_printf(out, style == 3 ? "%%%02X" : "%%%02x", byte);
		else if (style == 7)
			buffer_add_text(out, "&amp;");
		else
			buffer_printf(out, style == 5 ? "&#%d;" : "&#x%X;", byte);
	}
}

TEST(an_echo_is_replaced_under_two_escapings_and_any_split)
{
	for (int round = 0; round < ROUNDS; round++) {
		auto_buffer struct buffer text = { 0 }, expected = { 0 };

		use_random_secret(round % 2 ? TOKEN_BYTES : AWKWARD_BYTES);
		for (int echo = 0; echo < 3; echo++) {
			auto_buffer struct buffer once = { 0 }, around = { 0 };

			/* A false start, and text that looks as if it were escaped. */
			buffer_add(&around, value, below(strlen(value) - 1));
			buffer_add_text(&around, "~");
			add_random(&around, AWKWARD_BYTES, below(10));
			buffer_add_text(&around, "~");
			buffer_add_cursor(&text, buffer_view(&around));
			add_escaped(&once, cursor_of_text(value), below(9));
			add_escaped(&text, buffer_view(&once), below(2) ? 8 : below(5));
			buffer_add_text(&text, "~");
			buffer_printf(&expected, "%s%s~", buffer_text(&around), placeholder);
		}
		assert_masked(buffer_view(&text), buffer_view(&expected));
	}
}

static void add_basic(struct buffer *out, const char *user, const char *password, const char *more)
{
	auto_buffer struct buffer plain = { 0 };

	buffer_printf(&plain, "%s%s%s", user, password, more);
	out->size += EVP_EncodeBlock(buffer_reserve(out, 2 * plain.size + 4),
				     buffer_view(&plain).data, (int)plain.size);
}

TEST(basic_credentials_come_back_as_the_sandbox_sent_them)
{
	static const char *const users[] = { "", ":", "a:", "me:", "you:" };
	static const char *const endings[] = { "", ":", ":x-oauth-basic" };

	for (int round = 0; round < ROUNDS; round++) {
		const char *user = users[below(ARRAY_SIZE(users))];
		const char *more = endings[below(ARRAY_SIZE(endings))];
		auto_buffer struct buffer text = { 0 }, expected = { 0 };

		use_random_secret(round % 2 ? TOKEN_BYTES : AWKWARD_BYTES);
		add_basic(&text, user, value, more);
		add_basic(&expected, user, placeholder, more);
		assert_masked(buffer_view(&text), buffer_view(&expected));
	}
}

TEST(other_bytes_pass_unchanged)
{
	for (int round = 0; round < ROUNDS; round++) {
		auto_buffer struct buffer text = { 0 };

		use_random_secret(round % 2 ? TOKEN_BYTES : AWKWARD_BYTES);
		add_random(&text, AWKWARD_BYTES, below(100));
		while (text.size < 400)
			buffer_add(&text, &(uint8_t){ (uint8_t)below(256) }, 1);
		assert_masked(buffer_view(&text), buffer_view(&text));
	}
}

TEST(a_value_beyond_ascii_is_found_in_each_spelling)
{
	static const char *const spellings[] = {
		"p\xc3\xa4ss w\xf0\x9f\x94\x91rd",
		"p\\u00e4ss w\\ud83d\\udd11rd",
		"p\\u00c3\\u00a4ss w\\u00f0\\u009f\\u0094\\u0091rd",
		"p\xc3\x83\xc2\xa4ss w\xc3\xb0\xc2\x9f\xc2\x94\xc2\x91rd",
		"p\\xc3\\xa4ss w\\xf0\\x9f\\x94\\x91rd",
		"%70%C3%A4ss+w%F0%9F%94%91rd",
		"&#112;&#228;ss w&#x1F511;rd",
	};

	use_secret(spellings[0]);
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		assert_masked(cursor_of_text(spellings[i]), cursor_of_text(placeholder));
}

TEST(utf16_stays_utf16)
{
	auto_buffer struct buffer text = { 0 }, expected = { 0 };

	use_secret("tok-3f9a1c7e5b2d4086");
	for (size_t i = 0; value[i]; i++) {
		buffer_add(&text, (char[]){ 0, value[i] }, 2);
		buffer_add(&expected, (char[]){ 0, placeholder[i] }, 2);
	}
	assert_masked(buffer_view(&text), buffer_view(&expected));
}

TEST(a_fixed_length_is_kept)
{
	for (int round = 0; round < ROUNDS; round++) {
		auto_buffer struct buffer text = { 0 }, out = { 0 };

		use_random_secret(AWKWARD_BYTES);
		masker.keep_length = true;
		add_escaped(&text, cursor_of_text(value), below(9));
		mask(buffer_view(&text), 9, &out);
		assert_int_equal(out.size, text.size);
		assert_memory_equal(buffer_text(&out), placeholder,
				    MIN(out.size, strlen(placeholder)));
	}
}

static size_t held_after(struct cursor text)
{
	auto_buffer struct buffer out = { 0 };
	size_t held;

	masker_add(&masker, text, &out);
	held = masker.held.size;
	masker_free(&masker);
	return held;
}

TEST(right_and_wrong_guesses_are_held_alike_and_no_line_is)
{
	for (int round = 0; round < ROUNDS; round++) {
		auto_buffer struct buffer guess = { 0 };
		size_t known;

		use_random_secret(TOKEN_BYTES);
		known = 4 + below(strlen(value) - 5);
		buffer_add(&guess, value, known);
		add_random(&guess, TOKEN_BYTES, 1);
		assert_int_equal(held_after(buffer_view(&guess)), known + 1);
		assert_int_equal(held_after(cursor_of(value, known + 1)), known + 1);
		buffer_add_text(&guess, "\n");
		assert_int_equal(held_after(buffer_view(&guess)), 0);
	}
}

TEST(a_placeholder_is_as_long_as_all_but_a_short_value)
{
	auto_buffer struct buffer text = { 0 };

	while (text.size < 100) {
		buffer_add_text(&text, "a");
		use_secret(buffer_text(&text));
		assert_true(text.size < 12 ? strlen(placeholder) >= 47
					   : strlen(placeholder) == text.size);
		assert_int_equal(strlen(placeholder) % 3, text.size % 3);
	}
}

/* Whatever part the server chooses to send. */
TEST(only_bytes_that_came_with_their_margins_pass)
{
	forget(NULL);
	for (int round = 0; round < 100 * ROUNDS; round++) {
		uint64_t total = 1 + below(60), margin = 1 + below(8), first = below(total);
		struct part sent = { first, 1 + below(total - first), total }, passed;
		struct range range = { RANGE_SPAN, below(total) };
		uint64_t end, sent_end = sent.first + sent.size;

		range.last = range.first + below(40);
		if (!range_narrow(range, sent, margin, &passed)) {
			assert_true((sent.first && sent.first + margin > range.first) ||
				    (sent_end < total && sent_end <= range.first + margin));
			continue;
		}
		end = passed.first + passed.size;
		assert_true(passed.first == range.first && passed.size && end <= range.last + 1);
		assert_true(!sent.first || sent.first + margin <= passed.first);
		assert_true(sent_end == total || end + margin <= sent_end);
	}
}

static secret_set checked_for(struct echo_scope *scope, const struct judge *judge,
			      const char *domain, int number)
{
	auto_free char *host = mem_printf("h%d.%s", number, domain);
	struct destination to;

	assert_true(destination_parse(cursor_of_text(host), 443, &to));
	return echo_scope_masker(scope, &secrets, judge, &to).secrets;
}

TEST(past_the_hosts_that_are_remembered_all_are_checked)
{
	struct judge judge = { .policy = policy_new() };
	struct echo_scope scope = { NULL };
	struct error err;

	use_secret("tok-3f9a1c7e5b2d4086");
	assert_int_equal(policy_add_allow(judge.policy, "*.ok.test", 1, &err), 0);
	assert_int_equal(policy_add_statement(judge.policy, "", "secret TOKEN *.ok.test", &err), 0);
	assert_int_equal(policy_seal(judge.policy, &err), 0);
	for (int host = 0; host <= ECHO_HOSTS_MAX; host++) {
		assert_int_equal(checked_for(&scope, &judge, "no.test", host), 0);
		assert_int_equal(checked_for(&scope, &judge, "ok.test", host), 1);
	}
	assert_int_equal(checked_for(&scope, &judge, "no.test", 0), 1);
	assert_int_equal(scope.count, ECHO_HOSTS_MAX);
	needles_free(scope.needles);
	free(scope.recipients);
	policy_free(judge.policy);
}

static void replace_value(const char *text)
{
	assert_true(secret_replace(&secrets.items[0], cursor_of_text(text)));
	needles_renew((struct needles *)masker.needles, &secrets);
}

TEST(a_stream_under_way_is_masked_for_the_old_value_and_the_new)
{
	auto_buffer struct buffer out = { 0 };
	auto_free char *expected = NULL;

	use_secret("first-0123456789");
	masker_add(&masker, cursor_of_text("<first-01234"), &out);
	replace_value("second-is-longer-0123456789");
	masker_add(&masker, cursor_of_text("56789> <second-is-longer-0123456789>"), &out);
	masker_finish(&masker, &out);
	expected = mem_printf("<%s> <%s>", placeholder, placeholder);
	assert_string_equal(buffer_text(&out), expected);
}

static bool is_masked(int width, int number)
{
	auto_free char *text = mem_printf("tok-%0*d", width, number);
	auto_buffer struct buffer out = { 0 };

	masker_apply(&masker, cursor_of_text(text), &out);
	return !strstr(buffer_text(&out), "tok-");
}

TEST(earlier_values_are_kept_up_to_their_limits)
{
	static const int widths[] = { 12, SECRET_SIZE_MAX - 4 };
	static const int kept[] = { SECRET_EARLIER_MAX, SECRET_EARLIER_SIZE_MAX / SECRET_SIZE_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
		use_secret("first-0123456789");
		/* The last comes twice over, and takes one place. */
		for (int turn = 0; turn < kept[i] + 4; turn++) {
			auto_free char *text = mem_printf("tok-%0*d", widths[i],
							  turn < kept[i] + 2 ? turn : turn - 2);

			assert_true(secret_replace(&secrets.items[0], cursor_of_text(text)));
		}
		needles_renew((struct needles *)masker.needles, &secrets);
		assert_int_equal(secrets.items[0].earlier.count, kept[i]);
		assert_true(is_masked(widths[i], 1));
		assert_false(is_masked(widths[i], 0));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_echo_is_replaced_under_two_escapings_and_any_split),
		cmocka_unit_test(basic_credentials_come_back_as_the_sandbox_sent_them),
		cmocka_unit_test(other_bytes_pass_unchanged),
		cmocka_unit_test(a_value_beyond_ascii_is_found_in_each_spelling),
		cmocka_unit_test(utf16_stays_utf16),
		cmocka_unit_test(a_fixed_length_is_kept),
		cmocka_unit_test(right_and_wrong_guesses_are_held_alike_and_no_line_is),
		cmocka_unit_test(a_placeholder_is_as_long_as_all_but_a_short_value),
		cmocka_unit_test(only_bytes_that_came_with_their_margins_pass),
		cmocka_unit_test(a_stream_under_way_is_masked_for_the_old_value_and_the_new),
		cmocka_unit_test(earlier_values_are_kept_up_to_their_limits),
		cmocka_unit_test(past_the_hosts_that_are_remembered_all_are_checked),
	};

	return cmocka_run_group_tests(tests, NULL, forget);
}
