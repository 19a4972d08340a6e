/* Decisions, one case at a time. test_policy_properties.c tries them in bulk. */
#include "policy/cure/missing_rule.h"
#include "tests/unit/policy_support.h"

#define assert_verdict(call, wanted, line)                  \
	do {                                                \
		struct verdict got_ = (call);               \
		assert_int_equal(got_.reason, wanted);      \
		assert_int_equal(line_of(got_.rule), line); \
	} while (0)

static struct verdict dial(const struct judge *judge, const char *text)
{
	struct destination destination = destination_of(text);

	return judge_destination(judge, &destination, NULL);
}

static struct verdict ask(const struct judge *judge, const char *text)
{
	struct destination destination = destination_of(text);

	return judge_name(judge, &destination.name);
}

static struct verdict vet(const struct judge *judge, const char *text, const char *address)
{
	struct destination destination = destination_of(text);
	struct ip ip = ip_of(address);

	return judge_address(judge, &destination, &ip, NULL);
}

static struct verdict send_to(const struct judge *judge, const char *method, const char *path,
			      int upgrade)
{
	struct destination destination = destination_of("a.test:443");
	struct judged_request request = { cursor_of_text(method), cursor_of_text(path), upgrade };

	return judge_request(judge, &destination, &request);
}

static bool sends(const struct judge *judge, const char *secret, const char *text,
		  const char *header)
{
	struct destination destination = destination_of(text);

	return judge_secret(judge, secret, &destination, cursor_of_text(header));
}

TEST(an_empty_policy_denies_everything)
{
	auto_judge struct judge judge = judge_of("# nothing\n", NULL);

	assert_verdict(ask(&judge, "a.test"), REASON_NOT_LISTED, 0);
	assert_verdict(dial(&judge, "a.test:443"), REASON_NOT_LISTED, 0);
	assert_verdict(dial(&judge, "203.0.113.1:443"), REASON_DIRECT_ADDRESS, 0);
	assert_verdict(send_to(&judge, "GET", "/", UPGRADE_NONE), REASON_NOT_LISTED, 0);
	assert_true(judge_limit(&judge, LIMIT_UPLOAD) == JUDGE_NO_LIMIT);
}

TEST(the_most_specific_allow_decides_and_any_deny_wins)
{
	auto_judge struct judge judge = judge_of(
		"*\n*.test\n.a.test\nb.a.test:*\nb.a.test:22\ndeny *.c.a.test\nx.c.a.test\ndeny a.test:80",
		NULL);

	assert_verdict(dial(&judge, "x.example:443"), REASON_NONE, 1);
	assert_verdict(dial(&judge, "test:443"), REASON_NONE, 1);
	assert_verdict(dial(&judge, "xa.test:443"), REASON_NONE, 2);
	assert_verdict(dial(&judge, "A.test.:443"), REASON_NONE, 3);
	assert_verdict(dial(&judge, "x.b.a.test:80"), REASON_NONE, 3);
	assert_verdict(dial(&judge, "b.a.test:443"), REASON_NONE, 4);
	assert_verdict(dial(&judge, "b.a.test:22"), REASON_NONE, 5);
	assert_verdict(dial(&judge, "x.c.a.test:443"), REASON_DENIED_BY_RULE, 6);
	assert_verdict(dial(&judge, "a.test:80"), REASON_DENIED_BY_RULE, 8);
	assert_verdict(dial(&judge, "a.test:9999"), REASON_PORT_NOT_LISTED, 0);
	assert_verdict(dial(&judge, "203.0.113.1:443"), REASON_DIRECT_ADDRESS, 0);
}

TEST(a_name_is_allowed_if_one_port_is)
{
	auto_judge struct judge judge = judge_of(
		"a.test:20-22\ndeny a.test:20-21\nb.test:22\ndeny b.test:22\ndeny c.test:443\ndeny d.test",
		NULL);

	assert_verdict(ask(&judge, "a.test"), REASON_NONE, 1);
	assert_verdict(ask(&judge, "b.test"), REASON_DENIED_BY_RULE, 4);
	assert_verdict(ask(&judge, "c.test"), REASON_NOT_LISTED, 0);
	assert_verdict(ask(&judge, "d.test"), REASON_DENIED_BY_RULE, 6);
}

TEST(no_rule_or_mode_opens_metadata_or_the_host)
{
	auto_judge struct judge judge =
		judge_of("*:* private\n0.0.0.0/0:*\n[::]/0:*\ndeny 169.254.0.0/16", NULL);
	struct destination own_address = destination_of("203.0.113.9:80");

	judge.audit = true;
	assert_verdict(dial(&judge, "169.254.169.254:80"), REASON_METADATA, 0);
	assert_verdict(dial(&judge, "[2002:a9fe:a9fe::]:80"), REASON_METADATA, 0);
	assert_verdict(vet(&judge, "a.test:80", "fd00:ec2::254"), REASON_METADATA, 0);
	assert_verdict(vet(&judge, "a.test", "169.254.170.2"), REASON_METADATA, 0);
	assert_verdict(dial(&judge, "0.0.0.0:80"), REASON_HOST_ADDRESS, 0);
	assert_verdict(vet(&judge, "a.test:80", "::1"), REASON_HOST_ADDRESS, 0);
	assert_verdict(dial(&judge, NAME_OF_HOST ":80"), REASON_NOT_LISTED, 0);
	assert_verdict(judge_destination(&judge, &own_address,
					 &(struct ip_list){ &own_address.address, 1 }),
		       REASON_HOST_ADDRESS, 0);
}

TEST(the_hosts_name_leads_to_loopback_only)
{
	auto_judge struct judge judge = judge_of(NAME_OF_HOST ":11434\n*:*", NULL);

	assert_verdict(vet(&judge, NAME_OF_HOST ":11434", "127.0.0.1"), REASON_NONE, 1);
	assert_verdict(vet(&judge, NAME_OF_HOST, "::1"), REASON_NONE, 1);
	assert_verdict(vet(&judge, NAME_OF_HOST ":11434", "203.0.113.1"), REASON_HOST_ADDRESS, 0);
	assert_verdict(dial(&judge, NAME_OF_HOST ":22"), REASON_PORT_NOT_LISTED, 0);
}

TEST(resolved_addresses_are_vetted)
{
	auto_judge struct judge judge =
		judge_of("*.test private\na.test\na.test:5432 private\n10.0.0.0/8\n"
			 "deny 10.9.0.0/16\ndeny [2002::]/16",
			 NULL);

	assert_verdict(vet(&judge, "b.test:443", "10.0.0.1"), REASON_NONE, 1);
	assert_verdict(vet(&judge, "a.test:443", "10.0.0.1"), REASON_PRIVATE_ADDRESS, 2);
	assert_verdict(vet(&judge, "a.test", "10.0.0.1"), REASON_NONE, 3);
	assert_verdict(vet(&judge, "b.test:443", "64:ff9b::a09:1"), REASON_DENIED_BY_RULE, 5);
	assert_verdict(vet(&judge, "b.test", "2002:cb00:7101::"), REASON_DENIED_BY_RULE, 6);
	assert_verdict(dial(&judge, "[::ffff:10.0.0.1]:443"), REASON_NONE, 4);
	assert_verdict(dial(&judge, "[::ffff:10.9.0.1]:443"), REASON_DENIED_BY_RULE, 5);
	assert_true(ask(&judge, "a.test").private_allowed);
	assert_false(dial(&judge, "a.test:443").private_allowed);
}

TEST(audit_waives_only_what_is_not_listed)
{
	auto_judge struct judge judge =
		judge_of("a.test methods=GET\ndeny b.test\nd.test:22", "*:*\ndeny e.test");

	judge.audit = true;
	assert_true(dial(&judge, "c.test:443").audit);
	assert_true(dial(&judge, "a.test:22").audit);
	assert_true(ask(&judge, "c.test").audit);
	assert_false(ask(&judge, "d.test").audit);
	assert_verdict(dial(&judge, "b.test:443"), REASON_DENIED_BY_RULE, 2);
	assert_verdict(dial(&judge, "e.test:443"), REASON_CEILING, 2);
	assert_verdict(dial(&judge, "203.0.113.1:443"), REASON_DIRECT_ADDRESS, 0);
	assert_verdict(vet(&judge, "c.test:443", "10.0.0.1"), REASON_PRIVATE_ADDRESS, 0);
	assert_verdict(send_to(&judge, "POST", "/", UPGRADE_NONE), REASON_REQUEST_NOT_LISTED, 1);
}

TEST(the_strictest_protocol_check_applies)
{
	static const struct {
		const char *policy, *ceiling, *destination;
		enum check check;
	} cases[] = {
		{ "a.test", NULL, "a.test:443", CHECK_TLS },
		{ "a.test", NULL, "a.test:80", CHECK_HTTP },
		{ "a.test:*", NULL, "a.test:22", CHECK_SNIFF },
		{ "a.test:* inspect", NULL, "a.test:22", CHECK_TLS_OR_HTTP },
		{ "a.test as=tcp", NULL, "a.test:443", CHECK_NONE },
		{ "a.test as=tcp", "*", "a.test:443", CHECK_TLS },
		{ "a.test as=tcp", "* as=tcp", "a.test:443", CHECK_NONE },
		{ "a.test:22", "*:* as=http", "a.test:22", CHECK_HTTP },
		{ "a.test:22 as=tcp", "*:* methods=GET", "a.test:22", CHECK_TLS_OR_HTTP },
	};
	auto_judge struct judge opposed = judge_of("a.test as=http", "*");

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_judge struct judge judge = judge_of(cases[i].policy, cases[i].ceiling);

		assert_verdict(dial(&judge, cases[i].destination), REASON_NONE, 1);
		assert_int_equal(dial(&judge, cases[i].destination).check, cases[i].check);
	}
	assert_verdict(dial(&opposed, "a.test:443"), REASON_CEILING, 1);
}

TEST(ties_unite_their_requests)
{
	auto_judge struct judge judge =
		judge_of("a.test methods=GET paths=/r/*\n.a.test methods=POST paths=/w\n"
			 "a.test paths=/ws websocket\n*.test",
			 NULL);

	assert_verdict(send_to(&judge, "GET", "/r/", UPGRADE_NONE), REASON_NONE, 1);
	assert_verdict(send_to(&judge, "POST", "/w", UPGRADE_NONE), REASON_NONE, 2);
	assert_verdict(send_to(&judge, "GET", "/ws", UPGRADE_WEBSOCKET), REASON_NONE, 3);
	assert_verdict(send_to(&judge, "POST", "/r/", UPGRADE_NONE), REASON_REQUEST_NOT_LISTED, 1);
	assert_verdict(send_to(&judge, "POST", "/w/", UPGRADE_NONE), REASON_REQUEST_NOT_LISTED, 1);
	assert_verdict(send_to(&judge, "get", "/r/", UPGRADE_NONE), REASON_REQUEST_NOT_LISTED, 1);
	assert_verdict(send_to(&judge, "GET", "/R/", UPGRADE_NONE), REASON_REQUEST_NOT_LISTED, 1);
	assert_verdict(send_to(&judge, "GET", "/r/", UPGRADE_WEBSOCKET), REASON_REQUEST_NOT_LISTED,
		       1);
	assert_verdict(send_to(&judge, "GET", "/ws", UPGRADE_OTHER), REASON_REQUEST_NOT_LISTED, 1);
	assert_verdict(send_to(&judge, "CONNECT", "/ws", UPGRADE_NONE), REASON_REQUEST_NOT_LISTED,
		       1);
}

TEST(only_an_ambiguous_path_is_a_bad_request)
{
	static const char *const bad[] = {
		"/r/..",       "/r/./x",	 "/r/%2e%2E/x",	   "/r/..;a/x",	       "/r/..%2fx",
		"/r/x\\..\\y", "/r/%252e%252e/", "/r/%25%32%65./", "/r/%c0%ae%c0%ae/", "/r/%u002e",
		"/r/..%20/",   "/r/.%09./",	 "/r/x%00",	   "/r/x#y",	       "/r/..%3f",
		"/r/x%0d%0ay",
	};
	static const char *const good[] = {
		"/r/@scope%2fname", "/r/a...b", "/r/.well-known/x", "/r/a;b=.",
		"/r/100%25",	    "/r//x",	"/r/%C3%BC",	    "/r/a%20b",
	};
	auto_judge struct judge judge = judge_of("a.test paths=/r/*", NULL);
	auto_judge struct judge lenient = judge_of("a.test methods=GET", NULL);
	auto_free char *huge = mem_printf("/r/%0*d", PATH_JUDGED_MAX, 0);

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		if (send_to(&judge, "GET", bad[i], UPGRADE_NONE).reason != REASON_BAD_REQUEST)
			fail_msg("%s", bad[i]);
		assert_verdict(send_to(&lenient, "GET", bad[i], UPGRADE_NONE), REASON_NONE, 1);
	}
	for (size_t i = 0; i < ARRAY_SIZE(good); i++)
		assert_verdict(send_to(&judge, "GET", good[i], UPGRADE_NONE), REASON_NONE, 1);
	assert_verdict(send_to(&judge, "GET", huge, UPGRADE_NONE), REASON_BAD_REQUEST, 1);
}

TEST(a_plain_ceiling_lets_narrower_rules_through)
{
	auto_judge struct judge wide =
		judge_of("a.test methods=GET websocket\nb.test private", "*");
	auto_judge struct judge narrow = judge_of("a.test", "a.test methods=GET paths=/r/*");

	assert_verdict(send_to(&wide, "GET", "/", UPGRADE_WEBSOCKET), REASON_NONE, 1);
	assert_verdict(vet(&wide, "b.test:443", "203.0.113.1"), REASON_NONE, 2);
	assert_verdict(vet(&wide, "b.test:443", "10.0.0.1"), REASON_CEILING, 1);
	assert_false(dial(&wide, "b.test:443").private_allowed);
	assert_true(dial(&narrow, "a.test:443").inspect);
	assert_verdict(send_to(&narrow, "GET", "/r/1", UPGRADE_NONE), REASON_NONE, 1);
	assert_verdict(send_to(&narrow, "PUT", "/r/1", UPGRADE_NONE), REASON_CEILING, 1);
	assert_verdict(send_to(&narrow, "GET", "/r/../x", UPGRADE_NONE), REASON_BAD_REQUEST, 1);
}

TEST(a_secret_goes_only_where_every_layer_says)
{
	static const char policy[] =
		"a.test:22,80,443\nb.test\nsecret A a.test header=X-Key\nsecret B *.test";
	auto_judge struct judge alone = judge_of(policy, NULL);
	auto_judge struct judge bounded = judge_of(policy, "*\nsecret B b.test");
	auto_judge struct judge permitted = judge_of("b.test", "*\nsecret B b.test");

	assert_true(sends(&alone, "A", "a.test:443", "x-KEY"));
	assert_false(sends(&alone, "A", "a.test:443", "Cookie"));
	assert_false(sends(&alone, "A", "a.test:80", "X-Key"));
	assert_false(sends(&alone, "A", "b.test:443", "X-Key"));
	assert_false(sends(&alone, "B", "c.test:443", "Cookie"));
	assert_verdict(dial(&alone, "c.test:443"), REASON_NOT_LISTED, 0);
	assert_true(dial(&alone, "a.test:443").inspect);
	assert_false(dial(&alone, "a.test:22").inspect);
	assert_verdict(send_to(&alone, "GET", "/", UPGRADE_WEBSOCKET), REASON_REQUEST_NOT_LISTED,
		       1);
	assert_true(sends(&bounded, "B", "b.test:443", "Cookie"));
	assert_false(sends(&bounded, "B", "a.test:443", "Cookie"));
	assert_false(dial(&permitted, "b.test:443").inspect);
	assert_int_equal(policy_secret_names(alone.policy)->count, 2);
}

TEST(the_smallest_budget_holds)
{
	auto_judge struct judge judge = judge_of(
		"a.test upload=5MB\n.a.test upload=1MiB\nlimit idle 1m\nlimit idle 1h\nlimit names 9",
		"* upload=2kB\nlimit names 7");
	struct verdict verdict = dial(&judge, "a.test:443");

	assert_int_equal(verdict.allowance_count, 2);
	assert_string_equal(verdict.allowances[0].pattern, ".a.test");
	assert_int_equal(verdict.allowances[0].bytes, 1 << 20);
	assert_int_equal(verdict.allowances[1].layer, 1);
	assert_int_equal(verdict.allowances[1].bytes, 2000);
	assert_int_equal(judge_limit(&judge, LIMIT_IDLE), 60000);
	assert_int_equal(judge_limit(&judge, LIMIT_NAMES), 7);
}

static void list_inspected(void *list, const struct pattern *pattern, unsigned int layer)
{
	buffer_printf(list, "%u:%s ", layer, pattern_format(pattern).text);
}

static void list_range(void *list, const struct ip_range *range, uint16_t first, uint16_t last)
{
	buffer_printf(list, "%s:%u-%u ", ip_format_range(range).text, first, last);
}

TEST(the_gateway_learns_what_to_inspect_and_to_steer)
{
	auto_judge struct judge judge = judge_of(
		".a.test inspect\nb.test\nsecret K c.test\n10.0.0.0/8:1-2,9\ndeny 10.1.0.0/16",
		"* methods=GET\nsecret K d.test");
	auto_buffer struct buffer list = { 0 };

	judge_each_inspected(&judge, list_inspected, &list);
	policy_each_address_allow(judge.policy, list_range, &list);
	assert_string_equal(buffer_text(&list),
			    "0:.a.test 0:c.test 1:* 10.0.0.0/8:1-2 10.0.0.0/8:9-9 ");
}

TEST(a_suggested_rule_says_no_more_than_the_attempt)
{
	static const struct {
		enum reason reason;
		const char *destination, *path, *rule;
	} cases[] = {
		{ REASON_NOT_LISTED, "a.test", "/", "a.test" },
		{ REASON_PORT_NOT_LISTED, "a.test:22", "/", "a.test:22" },
		{ REASON_PRIVATE_ADDRESS, "a.test:443", "/", "a.test:443 private" },
		{ REASON_DIRECT_ADDRESS, "[::ffff:10.0.0.1]:80", "/", "10.0.0.1:80" },
		{ REASON_REQUEST_NOT_LISTED, "a.test:443", "/x",
		  "a.test:443 methods=PUT paths=/x" },
		{ REASON_REQUEST_NOT_LISTED, "a.test:443", "/*", "" },
		{ REASON_REQUEST_NOT_LISTED, "a.test:443", "/x,/y", "" },
		{ REASON_REQUEST_NOT_LISTED, "a.test:443", "/x private", "" },
		{ REASON_REQUEST_NOT_LISTED, "a.test:443", "/x'$(y)'", "" },
		{ REASON_DIRECT_ADDRESS, "169.254.169.254:80", "/", "" },
		{ REASON_DENIED_BY_RULE, "a.test:443", "/", "" },
		{ REASON_CEILING, "a.test:443", "/", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct judged_request request = { cursor_of_text("PUT"),
						  cursor_of_text(cases[i].path) };
		struct destination destination = destination_of(cases[i].destination);
		auto_buffer struct buffer rule = { 0 };

		assert_int_equal(
			missing_rule_format(cases[i].reason, &destination, &request, &rule),
			*cases[i].rule != '\0');
		assert_string_equal(buffer_text(&rule), cases[i].rule);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_empty_policy_denies_everything),
		cmocka_unit_test(the_most_specific_allow_decides_and_any_deny_wins),
		cmocka_unit_test(a_name_is_allowed_if_one_port_is),
		cmocka_unit_test(no_rule_or_mode_opens_metadata_or_the_host),
		cmocka_unit_test(the_hosts_name_leads_to_loopback_only),
		cmocka_unit_test(resolved_addresses_are_vetted),
		cmocka_unit_test(audit_waives_only_what_is_not_listed),
		cmocka_unit_test(the_strictest_protocol_check_applies),
		cmocka_unit_test(ties_unite_their_requests),
		cmocka_unit_test(only_an_ambiguous_path_is_a_bad_request),
		cmocka_unit_test(a_plain_ceiling_lets_narrower_rules_through),
		cmocka_unit_test(a_secret_goes_only_where_every_layer_says),
		cmocka_unit_test(the_smallest_budget_holds),
		cmocka_unit_test(the_gateway_learns_what_to_inspect_and_to_steer),
		cmocka_unit_test(a_suggested_rule_says_no_more_than_the_attempt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
