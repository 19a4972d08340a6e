/* Names, destinations, patterns and the address guard. */
#include "policy/terms/address_class.h"
#include "tests/unit/policy_support.h"

TEST(a_name_has_one_spelling)
{
	static const char *const spellings[] = { "no.test", "NO.test", "no.test.", "No.TEST." };
	struct name name;

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		assert_true(name_parse(cursor_of_text(spellings[i]), &name));
		assert_string_equal(name.text, "no.test");
		assert_int_equal(name.size, 7);
	}
}

TEST(what_is_no_name_is_refused)
{
	static const char *const bad[] = {
		"",	 ".",	     "a..b",	   ".a",	 "a.b..",
		"a b",	 "a/b",	     "[no.test]",  "*.a",	 "b\xc3\xbc.test",
		"a%2eb", "127.1",    "2130706433", "0x7f000001", "0X7F.1",
		"a.0x",	 "10.0.0.1", "10.0.0.1.",  "a.b\n",
	};
	struct name name;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		if (name_parse(cursor_of_text(bad[i]), &name))
			fail_msg("%s", bad[i]);
	assert_false(name_parse(cursor_of("ok.test\0.no.test", 16), &name));
	assert_true(name_parse(cursor_of_text("_a-1.2.0xg"), &name));
}

TEST(names_and_labels_have_their_limits)
{
	char text[256];
	struct name name;

	memset(text, 'a', sizeof(text));
	assert_true(name_parse(cursor_of(text, 63), &name));
	assert_false(name_parse(cursor_of(text, 64), &name));
	text[63] = text[127] = text[191] = '.';
	assert_true(name_parse(cursor_of(text, 253), &name));
	assert_false(name_parse(cursor_of(text, 254), &name));
	text[253] = '.';
	assert_true(name_parse(cursor_of(text, 254), &name));
}

TEST(unicode_spellings_become_punycode)
{
	static const char *const spellings[] = { "bücher.test", "BÜCHER.test.",
						 "bu\u0308cher。test" };
	struct error err;
	struct name name;

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		assert_int_equal(name_parse_unicode(cursor_of_text(spellings[i]), &name, &err), 0);
		assert_string_equal(name.text, "xn--bcher-kva.test");
	}
	assert_int_equal(name_parse_unicode(cursor_of_text("b\xfc.test"), &name, &err), -1);
	assert_int_equal(name_parse_unicode(cursor_of("ü.a\0.b", 7), &name, &err), -1);
	assert_int_equal(name_parse_unicode(cursor_of_text("１２７.１"), &name, &err), -1);
}

TEST(an_authority_is_read_strictly)
{
	static const char *const bad[] = {
		"a:",  "a:0",  "a:65536", "a:+1",	    "a:1:2", "[no.test]", "[10.0.0.1]",
		"::1", "[::1", "[::1]x",  "[fe80::1%eth0]", "u@a",   "010.0.0.1", ":80",
	};
	struct destination destination = destination_of("[2001:DB8::1]:08080");

	assert_string_equal(destination_format(&destination).text, "[2001:db8::1]:8080");
	assert_true(destination_parse(cursor_of_text("A.test."), 80, &destination));
	assert_string_equal(destination_format(&destination).text, "a.test:80");
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		if (destination_parse(cursor_of_text(bad[i]), 80, &destination))
			fail_msg("%s", bad[i]);
}

static void assert_class(enum address_class class, const char *addresses, const struct ip_list *own)
{
	struct cursor rest = cursor_of_text(addresses), word;
	struct ip ip;

	while (cursor_split(&rest, ' ', &word))
		if (!ip_parse(word, &ip) || address_classify(&ip, own) != class)
			fail_msg("%.*s is not of class %d", (int)word.size, word.data, class);
}

TEST(the_guard_sorts_addresses_in_every_wrapping)
{
	assert_class(ADDRESS_METADATA,
		     "169.254.169.254 169.254.170.2 169.254.0.0 168.63.129.16 100.100.100.200 "
		     "192.0.0.192 fe80::1 febf::1 fd00:ec2::254 fd20:ce::254 fd00:c1::a9fe:a9fe "
		     "fd00:a9fe:a9fe::1 fd00:42::42 fd00:100::100:200 ::ffff:169.254.169.254 "
		     "::169.254.169.254 ::ffff:0:a9fe:a9fe 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe:: "
		     "2001:0:c633:640a::5601:5601 64:ff9b:1::a9fe:a9fe 64:ff9b:1:a9fe:a9:fe00::",
		     NULL);
	assert_class(ADDRESS_HOST,
		     "127.0.0.1 127.255.0.3 0.0.0.0 :: ::1 ::ffff:127.0.0.1 2002:7f00:1::", NULL);
	assert_class(ADDRESS_PRIVATE,
		     "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 198.19.0.1 0.1.2.3 "
		     "192.0.2.1 224.0.0.1 255.255.255.255 fd00:1::1 ff02::1 fec0::1 64:ff9b::a00:1 "
		     "2002:a00:1:: ::ffff:10.0.0.1 64:ff9b:1::808:808 2001:2::1 3fff::1",
		     NULL);
	assert_class(ADDRESS_PUBLIC,
		     "198.51.100.1 203.0.113.1 2001:db8::1 172.32.0.1 100.128.0.1 169.253.255.255 "
		     "168.63.129.17 64:ff9b::cb00:7101",
		     NULL);
}

TEST(the_clouds_own_networks_are_not_public)
{
	assert_class(ADDRESS_METADATA, "100.96.0.96 64:ff9b::6460:60", NULL);
	assert_class(
		ADDRESS_PRIVATE,
		"161.26.0.0 161.26.255.255 166.8.0.0 166.11.255.255 ::ffff:161.26.0.10 "
		"199.36.153.4 199.36.153.11 2600:2d00:2:1000:: 2600:2d00:2:20ff::1 34.126.0.0 "
		"34.126.63.255 2001:4860:8040::1 2001:4860:807f::1 100.100.2.136 100.125.1.250",
		NULL);
	assert_class(
		ADDRESS_PUBLIC,
		"161.25.255.255 161.27.0.0 166.7.255.255 166.12.0.0 199.36.153.3 199.36.153.12 "
		"34.126.64.0 2001:4860:4860::8888 2600:2d00:2:1100::",
		NULL);
}

TEST(the_hosts_own_addresses_are_the_host)
{
	struct ip items[] = { ip_of("203.0.113.9"), ip_of("2002:cb00:7101::5"), ip_of("fe80::1") };
	struct ip_list own = { items, ARRAY_SIZE(items) };

	assert_class(ADDRESS_HOST, "203.0.113.9 ::ffff:203.0.113.9 2002:cb00:7101::5", &own);
	assert_class(ADDRESS_METADATA, "fe80::1", &own);
	assert_class(ADDRESS_PUBLIC, "203.0.113.8", &own);
}

/* Each pattern covers another exactly if it matches each witness that the other does. */
TEST(covering_agrees_with_matching)
{
	static const char *const patterns[] = {
		"*",	      "a.test",	     ".a.test",		"*.a.test",
		"b.a.test",   ".b.a.test",   "*.b.a.test",	"ba.test",
		"10.0.0.0/8", "10.1.0.0/16", "[2001:db8::]/32",
	};
	static const char *const witnesses[] = {
		"x.y",	   "a.test",   "x.a.test", "b.a.test",	    "x.b.a.test",
		"ba.test", "10.0.0.1", "10.1.0.1", "[2001:db8::1]",
	};
	struct pattern outer, inner;
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(patterns) * ARRAY_SIZE(patterns); i++) {
		const char *text = patterns[i / ARRAY_SIZE(patterns)];
		bool covers = true;

		assert_int_equal(pattern_parse(cursor_of_text(text), &outer, &err), 0);
		assert_int_equal(pattern_parse(cursor_of_text(patterns[i % ARRAY_SIZE(patterns)]),
					       &inner, &err),
				 0);
		assert_string_equal(pattern_format(&outer).text, text);
		for (size_t n = 0; n < ARRAY_SIZE(witnesses); n++) {
			struct destination witness = destination_of(witnesses[n]);

			covers &= pattern_matches(&outer, &witness) ||
				  !pattern_matches(&inner, &witness);
		}
		assert_int_equal(pattern_covers(&outer, &inner), covers);
	}
}

TEST(reasons_read_back)
{
	enum reason parsed;

	for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
		assert_true(reason_parse(reason_name(reason), &parsed));
		assert_int_equal(parsed, reason);
		assert_non_null(reason_meaning(reason));
	}
	assert_false(reason_parse("allowed", &parsed));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_has_one_spelling),
		cmocka_unit_test(what_is_no_name_is_refused),
		cmocka_unit_test(names_and_labels_have_their_limits),
		cmocka_unit_test(unicode_spellings_become_punycode),
		cmocka_unit_test(an_authority_is_read_strictly),
		cmocka_unit_test(the_guard_sorts_addresses_in_every_wrapping),
		cmocka_unit_test(the_clouds_own_networks_are_not_public),
		cmocka_unit_test(the_hosts_own_addresses_are_the_host),
		cmocka_unit_test(covering_agrees_with_matching),
		cmocka_unit_test(reasons_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
