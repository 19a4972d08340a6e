#include <sys/param.h>

#include "tests/unit/hello_openssl.h"
#include "tests/unit/unit.h"
#include "tests/unit/wire.h"

#define SNI_OK "\0\0\0\x0c\0\x0a\0\0\x07ok.test"
#define SNI_NO "\0\0\0\x0c\0\x0a\0\0\x07no.test"
#define RANDOM "0123456789abcdef0123456789abcdef"
/* Through the compression methods. */
#define OPENING "\3\3" RANDOM "\0\0\2\xc0\x2b\1\0"

static void add_vector(struct buffer *out, size_t width, struct cursor bytes)
{
	while (width--)
		buffer_add(out, &(uint8_t){ (uint8_t)(bytes.size >> 8 * width) }, 1);
	buffer_add_cursor(out, bytes);
}

static void add_message(struct buffer *out, struct cursor body)
{
	buffer_add_text(out, "\1");
	add_vector(out, 3, body);
}

static void add_hello(struct buffer *out, struct cursor extensions)
{
	auto_buffer struct buffer body = { 0 };

	buffer_add_cursor(&body, WIRE(OPENING));
	add_vector(&body, 2, extensions);
	add_message(out, buffer_view(&body));
}

/* In records of `most` bytes or, given a seed, of up to that many. */
static void add_records(struct buffer *out, struct cursor message, size_t most, uint64_t *seed)
{
	struct cursor fragment = { 0 };

	while (message.size) {
		size_t size = seed ? 1 + wire_random(seed, most) : most;

		assert_true(cursor_take(&message, MIN(size, message.size), &fragment));
		buffer_add_text(out, "\x16\3\1");
		add_vector(out, 2, fragment);
	}
}

static enum parse parse_message(struct cursor message, struct hello *hello)
{
	auto_buffer struct buffer wire = { 0 };

	add_records(&wire, message, 16384, NULL);
	return hello_parse(buffer_view(&wire), hello);
}

static enum parse parse_extensions(struct cursor extensions, struct hello *hello)
{
	auto_buffer struct buffer message = { 0 };

	add_hello(&message, extensions);
	return parse_message(buffer_view(&message), hello);
}

static enum parse parse_name(struct cursor name, struct hello *hello)
{
	auto_buffer struct buffer entry = { 0 }, list = { 0 }, extension = { 0 };

	buffer_add_cursor(&entry, WIRE("\0"));
	add_vector(&entry, 2, name);
	add_vector(&list, 2, buffer_view(&entry));
	buffer_add_cursor(&extension, WIRE("\0\0"));
	add_vector(&extension, 2, buffer_view(&list));
	return parse_extensions(buffer_view(&extension), hello);
}

/* A message of exactly `size` bytes, with the name after all the padding. */
static void add_padded_hello(struct buffer *out, size_t size)
{
	auto_buffer struct buffer padding = { 0 }, extensions = { 0 };

	wire_repeat(&padding, "p", size - 10 - WIRE(OPENING SNI_OK).size);
	buffer_add_cursor(&extensions, WIRE("\0\x15"));
	add_vector(&extensions, 2, buffer_view(&padding));
	buffer_add_cursor(&extensions, WIRE(SNI_OK));
	add_hello(out, buffer_view(&extensions));
	assert_int_equal(out->size, size);
}

static void add_openssl_hello(struct buffer *out, int version, const char *name)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	SSL *tls = SSL_new(context);
	BIO *sent = BIO_new(BIO_s_mem());
	auto_free char *copy = name ? mem_strdup(name) : NULL;
	char *data;
	long size;

	SSL_set_bio(tls, BIO_new(BIO_s_mem()), sent);
	SSL_set_max_proto_version(tls, version);
	SSL_set_tlsext_host_name(tls, copy);
	SSL_connect(tls);
	size = BIO_get_mem_data(sent, &data);
	buffer_add(out, data + 5, (size_t)size - 5);
	SSL_free(tls);
	SSL_CTX_free(context);
}

TEST(the_name_is_made_canonical)
{
	struct hello hello;

	assert_int_equal(parse_name(WIRE("OK.Test."), &hello), PARSE_DONE);
	assert_int_equal(hello.kind, HELLO_SNI);
	assert_string_equal(hello.sni.text, "ok.test");
	assert_false(hello.ech);
}

TEST(a_name_that_is_not_valid_is_kept_raw)
{
	const struct cursor names[] = { WIRE("ok.test\0.no.test"), WIRE("ok.test\0"),
					WIRE("192.0.2.1"), WIRE("ok..test"), WIRE("ok.test:443") };
	auto_buffer struct buffer huge = { 0 };
	struct hello hello;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_int_equal(parse_name(names[i], &hello), PARSE_DONE);
		assert_int_equal(hello.kind, HELLO_BAD_SNI);
		assert_int_equal(hello.sni.size, 0);
		assert_int_equal(hello.raw_size, names[i].size);
		assert_memory_equal(hello.raw, names[i].data, names[i].size);
	}
	wire_repeat(&huge, "a.", 500);
	assert_int_equal(parse_name(buffer_view(&huge), &hello), PARSE_DONE);
	assert_int_equal(hello.kind, HELLO_BAD_SNI);
	assert_int_equal(hello.raw_size, sizeof(hello.raw));
}

TEST(extensions_are_optional_and_ech_is_noted)
{
	auto_buffer struct buffer message = { 0 };
	struct hello hello;

	add_message(&message, WIRE(OPENING));
	assert_int_equal(parse_message(buffer_view(&message), &hello), PARSE_DONE);
	assert_int_equal(hello.kind, HELLO_NO_SNI);
	assert_int_equal(parse_extensions(WIRE("\xfe\x0d\0\1x" SNI_OK), &hello), PARSE_DONE);
	assert_int_equal(hello.kind, HELLO_SNI);
	assert_true(hello.ech);
}

TEST(ambiguous_extensions_are_invalid)
{
	const struct cursor lists[] = {
		WIRE(SNI_OK SNI_NO),
		WIRE(SNI_OK "\xff\xff\0\0\xff\xff\0\0"),
		WIRE("\0\0\0\x16\0\x14\0\0\x07ok.test\0\0\x07no.test"), /* two names */
		WIRE("\0\0\0\x16\0\x0a\0\0\x07ok.test\0\0\x07no.test"), /* one past the list */
		WIRE("\0\0\0\x0c\0\x0a\1\0\x07ok.test"), /* another type */
		WIRE("\0\0\0\x05\0\x03\0\0\0"), /* an empty name */
		WIRE("\0\0\0\0"),
		WIRE(SNI_OK "\0"),
		WIRE(SNI_OK "\0\x15\0\2x"),
	};
	struct hello hello;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		assert_int_equal(parse_extensions(lists[i], &hello), PARSE_INVALID);
		assert_int_equal(hello.sni.size, 0);
	}
}

TEST(malformed_messages_are_invalid)
{
	const struct cursor bodies[] = {
		WIRE(""),
		WIRE(OPENING "\0\0" SNI_NO), /* behind the list of extensions */
		WIRE(OPENING "\0"),
		WIRE("\3\3" RANDOM "\x21" RANDOM "s\0\2\xc0\x2b\1\0"),
		WIRE("\3\3" RANDOM "\0\0\0\1\0"),
		WIRE("\3\3" RANDOM "\0\0\1\xc0\1\0"),
		WIRE("\3\3" RANDOM "\0\0\2\xc0\x2b\0"),
	};
	struct hello hello;

	for (size_t i = 0; i < ARRAY_SIZE(bodies); i++) {
		auto_buffer struct buffer message = { 0 };

		add_message(&message, bodies[i]);
		assert_int_equal(parse_message(buffer_view(&message), &hello), PARSE_INVALID);
	}
}

TEST(malformed_records_are_invalid_at_once)
{
	const struct cursor wires[] = {
		WIRE("G"),
		WIRE("\x16\2"),
		WIRE("\x16\3\1\0\0"),
		WIRE("\x16\3\1\x40\1"),
		WIRE("\x16\3\1\0\1\2"), /* a ServerHello */
		WIRE("\x16\3\1\0\1\1\x15"), /* an alert between two fragments */
		WIRE("\x16\3\1\0\4\1\1\0\0"), /* too long */
	};
	struct hello hello;

	for (size_t i = 0; i < ARRAY_SIZE(wires); i++)
		assert_int_equal(hello_parse(wires[i], &hello), PARSE_INVALID);
}

TEST(nothing_hides_in_the_last_record_but_more_records_may_follow)
{
	auto_buffer struct buffer message = { 0 }, wire = { 0 };
	struct hello hello;

	add_hello(&message, WIRE(SNI_OK));
	add_records(&wire, buffer_view(&message), 16384, NULL);
	buffer_add_cursor(&wire, WIRE("\x14\3\3\0\1\1"));
	assert_int_equal(hello_parse(buffer_view(&wire), &hello), PARSE_DONE);

	buffer_free(&message);
	add_message(&message, WIRE(OPENING));
	buffer_add_cursor(&message, WIRE("\0\x10" SNI_NO));
	assert_int_equal(parse_message(buffer_view(&message), &hello), PARSE_INVALID);
}

TEST(sizes_have_their_limits)
{
	auto_buffer struct buffer largest = { 0 }, larger = { 0 }, wire = { 0 };
	struct hello hello;

	add_padded_hello(&largest, HELLO_SIZE_MAX);
	assert_int_equal(parse_message(buffer_view(&largest), &hello), PARSE_DONE);
	assert_string_equal(hello.sni.text, "ok.test");
	add_padded_hello(&larger, HELLO_SIZE_MAX + 1);
	assert_int_equal(parse_message(buffer_view(&larger), &hello), PARSE_INVALID);
	add_records(&wire, buffer_view(&largest), 10, NULL);
	assert_int_equal(hello_parse(buffer_view(&wire), &hello), PARSE_INVALID);
	assert_int_equal(hello_parse(cursor_of(wire.memory, HELLO_WIRE_MAX), &hello),
			 PARSE_INVALID);
}

TEST(a_trickle_is_parsed_only_a_few_dozen_times)
{
	auto_buffer struct buffer message = { 0 }, wire = { 0 };
	struct hello hello = { .need = 1 };
	size_t calls = 1;

	add_padded_hello(&message, HELLO_WIRE_MAX / 6);
	add_records(&wire, buffer_view(&message), 1, NULL);
	while (hello_parse(cursor_of(wire.memory, hello.need), &hello) == PARSE_MORE)
		assert_in_range(++calls, 0, 64);
	assert_string_equal(hello.sni.text, "ok.test");
}

TEST(any_records_in_any_pieces_read_alike)
{
	auto_buffer struct buffer message = { 0 };
	uint64_t seed = 1;
	struct hello hello;

	add_openssl_hello(&message, TLS1_3_VERSION, "ok.test");
	for (size_t most = 1; most < 400; most += 1 + most / 8) {
		auto_buffer struct buffer wire = { 0 };

		add_records(&wire, buffer_view(&message), most, &seed);
		for (size_t size = 0; size < wire.size; size++) {
			assert_int_equal(hello_parse(cursor_of(wire.memory, size), &hello),
					 PARSE_MORE);
			assert_in_range(hello.need, size + 1, wire.size);
		}
		assert_int_equal(hello_parse(buffer_view(&wire), &hello), PARSE_DONE);
		assert_string_equal(hello.sni.text, "ok.test");
		assert_int_equal(openssl_compare(buffer_view(&wire), &hello), OPENSSL_AGREES);
	}
}

/* Damages the message, its records, or both. */
static void add_damaged(struct buffer *out, struct cursor message, uint64_t *seed)
{
	auto_buffer struct buffer inner = { 0 }, wire = { 0 };
	size_t where = wire_random(seed, 4);

	if (where)
		wire_damage(&inner, message, seed);
	add_records(&wire, where ? buffer_view(&inner) : message, 600, seed);
	if (where < 2)
		wire_damage(out, buffer_view(&wire), seed);
	else
		buffer_add_cursor(out, buffer_view(&wire));
}

TEST(openssl_finds_the_same_name_in_whatever_we_accept)
{
	struct buffer messages[4] = { 0 };
	size_t counts[OPENSSL_DIFFERS + 1] = { 0 };
	uint64_t seed = 2;
	struct hello hello;

	add_openssl_hello(&messages[0], TLS1_3_VERSION, "ok.test");
	add_openssl_hello(&messages[1], TLS1_2_VERSION, "a-longer-name.below.ok.test");
	add_openssl_hello(&messages[2], TLS1_2_VERSION, NULL);
	add_hello(&messages[3], WIRE("\0\2\0\x0c\0\x0a\0\0\x07no.test" SNI_OK));
	for (size_t i = 0; i < 20000; i++) {
		auto_buffer struct buffer wire = { 0 };

		add_damaged(&wire, buffer_view(&messages[i % ARRAY_SIZE(messages)]), &seed);
		if (hello_parse(buffer_view(&wire), &hello) == PARSE_DONE)
			counts[openssl_compare(buffer_view(&wire), &hello)]++;
	}
	for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
		buffer_free(&messages[i]);
	assert_int_equal(counts[OPENSSL_DIFFERS], 0);
	assert_in_range(counts[OPENSSL_AGREES], 2000, 20000);
}

TEST(sniffing_decides_early)
{
	assert_int_equal(hello_sniff(WIRE("")), PARSE_MORE);
	assert_int_equal(hello_sniff(WIRE("\x16")), PARSE_MORE);
	assert_int_equal(hello_sniff(WIRE("\x16\3\1")), PARSE_DONE);
	assert_int_equal(hello_sniff(WIRE("S")), PARSE_INVALID);
	assert_int_equal(hello_sniff(WIRE("\x16\0")), PARSE_INVALID);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_name_is_made_canonical),
		cmocka_unit_test(a_name_that_is_not_valid_is_kept_raw),
		cmocka_unit_test(extensions_are_optional_and_ech_is_noted),
		cmocka_unit_test(ambiguous_extensions_are_invalid),
		cmocka_unit_test(malformed_messages_are_invalid),
		cmocka_unit_test(malformed_records_are_invalid_at_once),
		cmocka_unit_test(nothing_hides_in_the_last_record_but_more_records_may_follow),
		cmocka_unit_test(sizes_have_their_limits),
		cmocka_unit_test(a_trickle_is_parsed_only_a_few_dozen_times),
		cmocka_unit_test(any_records_in_any_pieces_read_alike),
		cmocka_unit_test(openssl_finds_the_same_name_in_whatever_we_accept),
		cmocka_unit_test(sniffing_decides_early),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
