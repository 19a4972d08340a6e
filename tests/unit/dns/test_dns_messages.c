#include "dns/resolver/reply.h"
#include "dns/server/query.h"
#include "dns/server/server.h"
#include "tests/unit/dns_support.h"

#define ID 0x1234
#define assert_bytes(message, literal)                                        \
	do {                                                                  \
		assert_int_equal((message).size, sizeof(literal) - 1);        \
		assert_memory_equal((message).data, literal, (message).size); \
	} while (0)

static struct buffer message;
static struct dns_query query;
static struct dns_reply reply;

static enum dns_query_verdict read_query(void)
{
	return dns_query_read(buffer_view(&message), &query);
}

static void assert_rejected(unsigned int rcode)
{
	assert_int_equal(read_query(), DNS_QUERY_REJECT);
	assert_int_equal(query.rcode, rcode);
}

static struct dns_request request_for(uint16_t type)
{
	return (struct dns_request){ name_of("ok.test"), type, ID, .edns = true };
}

static enum dns_reply_verdict read_reply(void)
{
	struct dns_request request = request_for(A);

	return dns_reply_read(buffer_view(&message), &request, &reply);
}

/* Our reply to the last query, valid until the next call. */
static struct cursor reply_with(unsigned int rcode, bool standin)
{
	static struct buffer out;
	auto_buffer struct buffer wire = { 0 };

	buffer_free(&out);
	if (standin)
		dns_records_add(&wire, A, 3600, cursor_of("\xc6\x13\0\1", 4));
	dns_query_reply(&query.echo, rcode, (struct dns_records){ buffer_view(&wire), standin },
			&out);
	return buffer_view(&out);
}

static void begin_reply(unsigned int flags)
{
	put_question(&message, ID, RESPONSE | flags, "ok.test", A);
}

TEST(a_reply_echoes_the_spelling_and_has_a_short_ttl)
{
	struct cursor out;

	put_question(&message, ID, QUERY, "Ok.TEST", A);
	assert_int_equal(read_query(), DNS_QUERY_GOOD);
	assert_string_equal(query.name.text, "ok.test");
	out = reply_with(DNS_NOERROR, true);
	assert_bytes(out, "\x12\x34\x81\x80\0\1\0\1\0\0\0\0\2Ok\4TEST\0\0\1\0\1"
			  "\xc0\x0c\0\1\0\1\0\0\0\x1e\0\4\xc6\x13\0\1");
}

TEST(edns_is_answered_in_kind_and_without_its_options)
{
	struct cursor out;

	put_question(&message, ID, QUERY, "a", TXT);
	put_record(&message, ADDITIONAL, "", OPT, 0, cursor_of("\0\x0a\0\2hi", 6));
	assert_int_equal(read_query(), DNS_QUERY_GOOD);
	out = reply_with(DNS_NXDOMAIN, false);
	assert_bytes(out, "\x12\x34\x81\x83\0\1\0\0\0\0\0\1\1a\0\0\x10\0\1"
			  "\0\0\x29\x04\xd0\0\0\0\0\0\0");

	put_question(&message, ID, QUERY, "a", TXT);
	put_opt(&message, 1 << 16);
	assert_rejected(DNS_BADVERS);
	out = reply_with(query.rcode, false);
	assert_bytes(out, "\x12\x34\x81\x80\0\1\0\0\0\0\0\1\1a\0\0\x10\0\1"
			  "\0\0\x29\x04\xd0\1\0\0\0\0\0");
}

TEST(labels_that_only_look_like_a_name_are_no_name)
{
	static const char *const cases[][2] = {
		{ "ok|test", "ok.test" },   { "ok.test|", "ok.test." },	  { "", "" },
		{ "a b.test", "a b.test" }, { "192.0.2.1", "192.0.2.1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		put_question(&message, ID, QUERY, cases[i][0], A);
		assert_int_equal(read_query(), DNS_QUERY_GOOD);
		assert_int_equal(query.name.size, 0);
		assert_true(
			cursor_is(cursor_of(query.labels.bytes, query.labels.size), cases[i][1]));
	}
	put_question(&message, ID, QUERY, "ok.testXno", A);
	*(uint8_t *)memchr(message.memory, 'X', message.size) = '\0';
	assert_int_equal(read_query(), DNS_QUERY_GOOD);
	assert_int_equal(query.name.size, 0);
}

TEST(names_and_labels_have_their_limits)
{
	char text[NAME_SIZE_MAX + 2] = "";

	for (size_t i = 0; i < NAME_SIZE_MAX; i++)
		text[i] = i % 64 == 63 ? '.' : 'a';
	put_question(&message, ID, QUERY, text, A);
	put_opt(&message, 0);
	assert_int_equal(read_query(), DNS_QUERY_GOOD);
	assert_int_equal(query.name.size, NAME_SIZE_MAX);
	assert_int_equal(reply_with(0, true).size, message.size + 16);

	text[NAME_SIZE_MAX] = 'a';
	put_question(&message, ID, QUERY, text, A);
	assert_rejected(DNS_FORMERR);
	memcpy(text + 63, "a", 2);
	put_question(&message, ID, QUERY, text, A);
	assert_rejected(DNS_FORMERR);
}

TEST(what_is_no_plain_query_is_rejected)
{
	static const struct {
		size_t at;
		uint8_t byte;
		unsigned int rcode;
	} cases[] = {
		{ 2, 5 << 3, DNS_NOTIMP }, /* UPDATE */
		{ 5, 0, DNS_FORMERR },	   { 5, 2, DNS_FORMERR },  { 7, 1, DNS_FORMERR },
		{ 9, 1, DNS_FORMERR },	   { 11, 1, DNS_FORMERR }, { 12, 0xc0, DNS_FORMERR },
		{ 24, 3, DNS_NOTIMP }, /* class CH */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		put_question(&message, ID, QUERY, "ok.test", A);
		message.memory[cases[i].at] = cases[i].byte;
		assert_rejected(cases[i].rcode);
	}
	put_question(&message, ID, QUERY, "ok.test", A);
	buffer_add_text(&message, "more");
	assert_rejected(DNS_FORMERR);
	put_question(&message, ID, QUERY, "ok.test", A);
	put_record(&message, ADDITIONAL, "", OPT, 0,
		   cursor_of((uint8_t[DNS_QUERY_SIZE_MAX]){ 0 }, DNS_QUERY_SIZE_MAX));
	assert_rejected(DNS_FORMERR);
}

TEST(responses_and_scraps_are_ignored)
{
	put_question(&message, ID, RESPONSE, "ok.test", A);
	assert_int_equal(read_query(), DNS_QUERY_IGNORE);
	put_question(&message, ID, QUERY, "ok.test", A);
	while (message.size--)
		assert_int_equal(read_query(), message.size < DNS_HEADER_SIZE ? DNS_QUERY_IGNORE
									      : DNS_QUERY_REJECT);
}

TEST(a_request_holds_only_the_name)
{
	struct dns_request request = request_for(DNS_TYPE_AAAA);
	auto_buffer struct buffer out = { 0 };

	dns_request_write(&request, &out);
	assert_bytes(buffer_view(&out), "\x12\x34\1\0\0\1\0\0\0\0\0\1\2ok\4test\0\0\x1c\0\1"
					"\0\0\x29\x04\xd0\0\0\0\0\0\0");
}

TEST(a_reply_to_something_else_is_foreign)
{
	static const struct {
		unsigned int id, flags;
		const char *name;
		unsigned int type;
	} cases[] = {
		{ ID + 1, RESPONSE, "ok.test", A },
		{ ID, QUERY, "ok.test", A },
		{ ID, RESPONSE | 0x800, "ok.test", A },
		{ ID, RESPONSE, "no.test", A },
		{ ID, RESPONSE, "ok|test", A },
		{ ID, RESPONSE, "ok.test", AAAA },
		{ ID, RESPONSE | TRUNCATED, "no.test", A },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		put_question(&message, cases[i].id, cases[i].flags, cases[i].name, cases[i].type);
		put_address(&message, "ok.test", 60, "192.0.2.1");
		assert_int_equal(read_reply(), DNS_REPLY_FOREIGN);
	}
	begin_reply(DNS_NXDOMAIN);
	message.memory[5] = 0;
	assert_int_equal(read_reply(), DNS_REPLY_FOREIGN);
}

TEST(only_records_on_the_chain_count)
{
	begin_reply(0);
	put_address(&message, "no.test", 1, "192.0.2.66");
	put_address(&message, "b|test", 1, "192.0.2.67");
	put_address(&message, "B.test", 300, "192.0.2.1");
	put_address(&message, "b.test", 300, "192.0.2.1");
	put_address(&message, "b.test", 1, "2001:db8::1");
	put_cname(&message, "a.test", 50, "b.TEST");
	put_cname(&message, "OK.test", 90, "a.test");
	put_record(&message, ADDITIONAL, "b.test", A, 1, cursor_of("\1\2\3\4", 4));
	assert_int_equal(read_reply(), DNS_REPLY_GOOD);
	assert_int_equal(reply.address_count, 1);
	assert_string_equal(ip_format(&reply.addresses[0]).text, "192.0.2.1");
	assert_int_equal(reply.cname_count, 2);
	assert_string_equal(reply.cnames[1].text, "b.test");
	assert_int_equal(reply.ttl, 50);
}

TEST(compressed_names_are_expanded_and_their_loops_fail)
{
	begin_reply(0);
	put_record(&message, ANSWER, "ok.test", CNAME, 60, cursor_of("\3www\xc0\x0c", 6));
	assert_int_equal(read_reply(), DNS_REPLY_GOOD);
	assert_string_equal(reply.cnames[0].text, "www.ok.test");
	assert_true(reply.unfinished);
	message.memory[message.size - 1] = (uint8_t)(message.size - 2);
	assert_int_equal(read_reply(), DNS_REPLY_FAILED);
}

TEST(bad_chains_and_bad_records_fail)
{
	begin_reply(0);
	put_cname(&message, "ok.test", 60, "a.test");
	put_cname(&message, "a.test", 60, "ok.test");
	assert_int_equal(read_reply(), DNS_REPLY_FAILED);
	begin_reply(0);
	put_cname(&message, "ok.test", 60, "a\n.test");
	assert_int_equal(read_reply(), DNS_REPLY_FAILED);
	for (size_t size = 3; size <= 5; size += 2) {
		begin_reply(0);
		put_record(&message, ANSWER, "ok.test", A, 60, cursor_of("12345", size));
		assert_int_equal(read_reply(), DNS_REPLY_FAILED);
	}
}

TEST(records_and_addresses_are_bounded)
{
	begin_reply(0);
	for (uint32_t i = 0; i < RESOLVER_RECORDS_MAX; i++)
		put_record(&message, ANSWER, "ok.test", A, 60, cursor_of(&i, 4));
	assert_int_equal(read_reply(), DNS_REPLY_GOOD);
	assert_int_equal(reply.address_count, RESOLVER_ADDRESSES_MAX);
	put_opt(&message, 0);
	assert_int_equal(read_reply(), DNS_REPLY_FAILED);
}

TEST(a_negative_answer_takes_its_ttl_from_its_own_zone)
{
	static const struct {
		const char *zone;
		uint32_t ttl;
		uint16_t minimum;
		uint32_t expected;
	} cases[] = {
		{ "test", 40, 20, 20 },	  { "ok.test", 10, 20, 10 },	 { "", 30, 30, 30 },
		{ "no.test", 40, 20, 0 }, { "test", 0x80000000, 20, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		begin_reply(DNS_NXDOMAIN);
		put_address(&message, "ok.test", 60, "192.0.2.66");
		put_soa(&message, cases[i].zone, cases[i].ttl, cases[i].minimum);
		assert_int_equal(read_reply(), DNS_REPLY_GOOD);
		assert_int_equal(reply.address_count, 0);
		assert_int_equal(reply.ttl, cases[i].expected);
	}
	begin_reply(0);
	put_cname(&message, "ok.test", 5, "a.test");
	put_soa(&message, "test", 60, 60);
	assert_int_equal(read_reply(), DNS_REPLY_GOOD);
	assert_false(reply.unfinished);
	assert_int_equal(reply.ttl, 5);
}

TEST(errors_are_told_apart)
{
	begin_reply(REFUSED);
	assert_int_equal(read_reply(), DNS_REPLY_FAILED);
	begin_reply(DNS_FORMERR);
	assert_int_equal(read_reply(), DNS_REPLY_NO_EDNS);
	begin_reply(0);
	put_opt(&message, 1 << 24);
	assert_int_equal(read_reply(), DNS_REPLY_NO_EDNS);
	begin_reply(TRUNCATED);
	message.memory[ANSWER] = 9;
	assert_int_equal(read_reply(), DNS_REPLY_TRUNCATED);
	put_question(&message, ID, 0x8100, "ok.test", A);
	put_record(&message, AUTHORITY, "test", NS, 60, cursor_of("\2ns", 4));
	assert_int_equal(read_reply(), DNS_REPLY_FAILED);
}

/* Each copy has its exact size, so that the sanitizers see a read past the end. */
static void read_damaged(uint64_t *seed, size_t verdicts[])
{
	struct dns_request request = request_for(A);
	unsigned short *random = (unsigned short *)seed;
	size_t size = nrand48(random) % 4 ? message.size : 1 + nrand48(random) % message.size;
	auto_free uint8_t *copy = memcpy(mem_alloc(size), message.memory, size);
	enum dns_reply_verdict verdict;

	for (long changes = nrand48(random) % 4; changes; changes--)
		copy[nrand48(random) % size] = (uint8_t)nrand48(random);
	verdict = dns_reply_read(cursor_of(copy, size), &request, &reply);
	verdicts[verdict]++;
	for (size_t i = 0; verdict == DNS_REPLY_GOOD && i < reply.cname_count; i++)
		name_of(reply.cnames[i].text);
	if (dns_query_read(cursor_of(copy, size), &query) != DNS_QUERY_IGNORE)
		assert_true(reply_with(query.rcode, false).size <= size);
}

TEST(damaged_messages_do_no_harm)
{
	size_t verdicts[DNS_REPLY_FAILED + 1] = { 0 };
	uint64_t seed = 1;

	begin_reply(0);
	put_record(&message, ANSWER, "ok.test", CNAME, 60, cursor_of("\1a\xc0\x0c", 4));
	put_address(&message, "a.ok.test", 60, "192.0.2.1");
	put_soa(&message, "test", 60, 60);
	put_opt(&message, 0);
	for (int i = 0; i < 30000; i++)
		read_damaged(&seed, verdicts);
	for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++)
		assert_true(verdicts[i] > 0);
	put_question(&message, ID, QUERY, "ok.test", A);
	put_opt(&message, 0);
	for (int i = 0; i < 30000; i++)
		read_damaged(&seed, verdicts);
}

TEST(types_have_names)
{
	assert_string_equal(dns_type_name(A).text, "A");
	assert_string_equal(dns_type_name(65).text, "HTTPS");
	assert_string_equal(dns_type_name(255).text, "ANY");
	assert_string_equal(dns_type_name(0).text, "TYPE0");
	assert_string_equal(dns_type_name(65280).text, "TYPE65280");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reply_echoes_the_spelling_and_has_a_short_ttl),
		cmocka_unit_test(edns_is_answered_in_kind_and_without_its_options),
		cmocka_unit_test(labels_that_only_look_like_a_name_are_no_name),
		cmocka_unit_test(names_and_labels_have_their_limits),
		cmocka_unit_test(what_is_no_plain_query_is_rejected),
		cmocka_unit_test(responses_and_scraps_are_ignored),
		cmocka_unit_test(a_request_holds_only_the_name),
		cmocka_unit_test(a_reply_to_something_else_is_foreign),
		cmocka_unit_test(only_records_on_the_chain_count),
		cmocka_unit_test(compressed_names_are_expanded_and_their_loops_fail),
		cmocka_unit_test(bad_chains_and_bad_records_fail),
		cmocka_unit_test(records_and_addresses_are_bounded),
		cmocka_unit_test(a_negative_answer_takes_its_ttl_from_its_own_zone),
		cmocka_unit_test(errors_are_told_apart),
		cmocka_unit_test(damaged_messages_do_no_harm),
		cmocka_unit_test(types_have_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
