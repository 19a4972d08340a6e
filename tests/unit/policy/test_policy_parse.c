/* From lines to statements. */
#include "tests/unit/policy_support.h"

static void assert_refused(struct cursor text, long line, const char *cause)
{
	auto_free char *origin = mem_printf(":%ld: ", line);
	struct error err;

	if (try_load(text, &err))
		fail_msg("loaded: %.200s", text.data);
	if (!strstr(err.text, cause) || !strstr(err.text, origin))
		fail_msg("wanted line %ld and \"%s\" in: %s", line, cause, err.text);
}

TEST(each_spelling_has_its_canonical_statement)
{
	static const char *const cases[][2] = {
		{ "Example.COM.", "allow example.com" },
		{ "\ufeffexample.com,\r\n", "allow example.com" },
		{ "\tALLOW\u00a0example.com\u00a0 , # \xff\x01 any bytes", "allow example.com" },
		{ "# a list from an old Mac\rexample.com\r", "allow example.com" },
		{ "\"example.com\",", "allow example.com" },
		{ "example.com# note", "allow example.com" },
		{ "https://example.com/", "allow example.com:443" },
		{ "HTTP://example.com", "allow example.com:80" },
		{ "https://*.example.com:8443/", "allow *.example.com:8443" },
		{ ".bücher.test", "allow .xn--bcher-kva.test" },
		{ "bücher。test", "allow xn--bcher-kva.test" },
		{ "allow intranet", "allow intranet" },
		{ "*", "allow *" },
		{ "*:*", "allow *:*" },
		{ "a.test:443,22,8000-8100,8050-8200,23", "allow a.test:22-23,443,8000-8200" },
		{ "10.20.0.0/16:8000-8100 private", "allow 10.20.0.0/16:8000-8100" },
		{ "10.0.0.1/32", "allow 10.0.0.1" },
		{ "0.0.0.0/0", "allow 0.0.0.0/0" },
		{ "[2001:DB8:0::]/32:443", "allow [2001:db8::]/32:443" },
		{ "2001:db8::/32:443", "allow [2001:db8::]/32:443" },
		{ "https://[2001:db8::1]/", "allow [2001:db8::1]:443" },
		{ "a.test:22 Private AS=TCP", "allow a.test:22 as=tcp private" },
		{ "a.test upload=1.5MB websocket paths=/b,/A/*,/b methods=head,GET inspect",
		  "allow a.test methods=GET,HEAD paths=/A/*,/b websocket upload=1500kB" },
		{ "a.test inspect upload=0", "allow a.test inspect upload=0B" },
		{ "deny a.test", "deny a.test" },
		{ "deny 169.254.169.254", "deny 169.254.169.254" },
		{ "deny [2002::]/16", "deny [2002::]/16" },
		{ "secret Token_1 A.test:8443 header=X-Key",
		  "secret Token_1 a.test:8443 header=x-key" },
		{ "limit upload 50 MB", "limit upload 50MB" },
		{ "limit log 2MiB", "limit log 2MiB" },
		{ "limit lifetime 1h30m", "limit lifetime 90m" },
		{ "limit connections 100", "limit connections 100" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_judge struct judge judge = judge_of(cases[i][0], cases[i][1]);
		auto_free char *wanted = mem_printf("%s\n", cases[i][1]);
		auto_free char *first = statements_of(judge.policy);
		auto_free char *again = statements_of(judge.ceilings[0]);

		assert_string_equal(first, wanted);
		assert_string_equal(again, wanted);
	}
}

TEST(an_unclear_line_is_an_error_with_its_cause)
{
	static const char *const cases[][2] = {
		{ "ok.test/x", "paths=/x" },
		{ "https://ok.test/?a", "not a URL with a path" },
		{ "https://10.0.0.0/8", "not a URL with a path" },
		{ "ftp://ok.test", "HOST:PORT" },
		{ "Allowed domains", "before a title" },
		{ "domain", "before a title" },
		{ "allowed:", "YAML" },
		{ "  - ok.test", "YAML" },
		{ "-no.test", "\"deny HOST\"" },
		{ "\"ok.test\",\"note\"", "is a list" },
		{ "\"ok.test\", \"no.test\"", "quotes" },
		{ "\"\"", "quotes" },
		{ "// note", "begins with #" },
		{ "0.0.0.0 ok.test", "hosts file" },
		{ "127.0.0.1 localhost", "hosts file" },
		{ "a.test, b.test", "line" },
		{ "a.test b.test", "second host" },
		{ "a.test,b.test", "is a list" },
		{ "*example.com", "*.example.com" },
		{ "a.*.test", "whole first label" },
		{ "127.1", "ends in a number" },
		{ "allow 2130706433", "ends in a number" },
		{ "[no.test]", "not a host name" },
		{ "169.254.169.254", "metadata" },
		{ "169.254.0.0/16:80", "metadata" },
		{ "[fd00:ec2::254]", "metadata" },
		{ "[64:ff9b::a9fe:a9fe]", "metadata" },
		{ "127.0.0.1:8080", "host.outgate.internal:PORT" },
		{ "[::ffff:10.0.0.1]", "write that: 10.0.0.1" },
		{ "deny [::ffff:10.0.0.1]", "write that: 10.0.0.1" },
		{ "10.0.0.1/8", "10.0.0.0/8" },
		{ "10.0.0.0/33", "/32" },
		{ "2001:db8::1:443", "brackets" },
		{ "host.outgate.internal", "exact rule with ports" },
		{ "*.outgate.internal:80", "exact rule with ports" },
		{ "a.test:0", "ports" },
		{ "a.test:65536", "ports" },
		{ "a.test:90-80", "ports" },
		{ "a.test:80,,81", "ports" },
		{ "allow", "missing" },
		{ "a.test privat", "not an option" },
		{ "a.test private=no", "no value" },
		{ "a.test as=udp", "tls, http or tcp" },
		{ "a.test as=tls as=tls", "twice" },
		{ "a.test as=tcp methods=GET", "as=tcp" },
		{ "a.test methods=GET, HEAD", "no space" },
		{ "a.test methods=", "no space" },
		{ "a.test methods=CONNECT", "not a method" },
		{ "a.test paths=a", "begins with /" },
		{ "a.test paths=/a*/b", "only end" },
		{ "a.test paths=/a?b=1", "query" },
		{ "a.test paths=/a/../b", "dot segment" },
		{ "a.test paths=/ü", "%XX" },
		{ "a.test paths=/a*#b", "space" },
		{ "a.test upload=lots", "not a size" },
		{ "deny a.test private", "no option" },
		{ "secret TOKEN", "secret NAME HOST" },
		{ "secret TOKEN *", "any host" },
		{ "secret TOKEN a.test header=A,B", "one header" },
		{ "limit speed 5", "the limits are" },
		{ "limit idle 5", "span of time" },
		{ "limit names 1k", "count" },
		{ "limit connections 0", "limit of 0" },
		{ "expect a.test", "expect allow HOST" },
		{ "expect deny *.a.test", "one host" },
		{ "expect deny a.test:1-2", "one port" },
		{ "use cobol", "python" },
		{ "include", "include FILE" },
		{ "a.test \x1b[2J", "control character" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_free char *text = mem_printf("ok.test\n\n%s\n", cases[i][0]);

		assert_refused(cursor_of_text(text), 3, cases[i][1]);
	}
}

TEST(utf16_is_named)
{
	assert_refused(cursor_of("\xff\xfe#\0a\0", 6), 1, "UTF-16");
	assert_refused(cursor_of("#\0\n\0a\0.\0b\0", 10), 2, "UTF-16");
}

TEST(an_error_shows_no_credential)
{
	static const char *const lines[] = {
		"https://me:hunter2@a.test/",	"me:hunter2@a.test",
		"secret KEY=hunter2 a.test",	"secret KEY a.test value=hunter2",
		"https://a.test/x?key=hunter2",
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		assert_null(try_load(cursor_of_text(lines[i]), &err));
		assert_null(strstr(err.text, "hunter2"));
	}
}

TEST(ties_that_disagree_do_not_load)
{
	static const char *const cases[][2] = {
		{ "a.test\na.test:443 private", "private" },
		{ ".a.test:1-100\n*.a.test:100-200 as=tls", "*.a.test:100" },
		{ "a.test:* as=tcp\n.a.test:*", "as=" },
		{ "10.0.0.0/8:22\n10.0.0.0/8:22 as=tcp", "as=" },
		{ "a.test:443 as=tcp\nsecret KEY *.test", "secret" },
		{ "*:443 as=tcp\nsecret KEY a.test", "secret" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(cursor_of_text(cases[i][0]), 2, cases[i][1]);
	policy_free(load("a.test\na.test:443 as=tls\na.test:22 as=tcp private\na.test:* as=http\n"
			 "*:443 as=tcp\nsecret KEY a.test"));
}

TEST(expect_lines_are_checked_and_left_out)
{
	auto_judge struct judge judge = judge_of(
		"expect allow a.test\nexpect deny a.test:22\n"
		"expect allow https://a.test/x/1?q\nexpect deny https://a.test/x/1 method=post\n"
		"expect deny 169.254.169.254:80\na.test methods=GET paths=/x/*",
		NULL);

	assert_int_equal(policy_statement_count(judge.policy), 1);
	assert_refused(cursor_of_text("*\nexpect deny a.test"), 2, "a.test:443 to be denied");
	assert_refused(cursor_of_text("a.test\nexpect allow a.test:22"), 2, "port_not_listed");
}

static void assert_most(const char *head, const char *before, const char *after, size_t most,
			long line, const char *cause)
{
	auto_buffer struct buffer text = { 0 };

	buffer_add_text(&text, head);
	for (size_t i = 0; i < most; i++)
		buffer_printf(&text, "%s%zu%s", before, 2 * i + 3, after);
	policy_free(load(buffer_text(&text)));
	buffer_printf(&text, "%s%d%s", before, 60000, after);
	assert_refused(cursor_of_text(buffer_text(&text)), line, cause);
}

TEST(each_limit_is_exact)
{
	auto_buffer struct buffer text = { 0 };

	assert_most("a.test:1", ",", "", PORTS_RANGES_MAX - 1, 1, "at most 64");
	assert_most("", "a.test:", "\n", POLICY_SAME_HOST_MAX, POLICY_SAME_HOST_MAX + 1,
		    "same host");
	assert_most("", "secret K", " a.test\n", POLICY_SECRETS_MAX, POLICY_SECRETS_MAX + 1,
		    "secrets");
	buffer_printf(&text, "a.test paths=/%0*d", POLICY_LINE_MAX - 14, 0);
	policy_free(load(buffer_text(&text)));
	buffer_add_text(&text, "0");
	assert_refused(cursor_of_text(buffer_text(&text)), 1, "8192");
}

TEST(an_option_holds_one_rule_and_opens_no_file)
{
	static const char *const rules[] = { "", "a.test\nb.test", "a.test #\rb.test",
					     "deny a.test" };
	static const char *const hosts[] = {
		"",
		"*",
		".a.test",
		"*.a.test",
		"a.test:22",
		"a.test private",
		"10.0.0.1",
		"a.test #",
		"https://a.test/",
		"HOST.outgate.internal.",
	};
	auto_judge struct judge judge = { policy_new() };
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		assert_int_equal(policy_add_allow(judge.policy, rules[i], 1, &err), -1);
	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++)
		assert_int_equal(policy_add_host(judge.policy, hosts[i], 1, &err), -1);
	assert_int_equal(policy_add_statement(judge.policy, "log", "include /dev/null", &err), -1);
	assert_int_equal(policy_statement_count(judge.policy), 0);
}

static int open_only_the_top(void *text, const char *path, struct error *err)
{
	int fd;

	if (strcmp(path, "top") != 0)
		return error_set(err, "%s is out of bounds", path);
	fd = memfd_create("policy", MFD_CLOEXEC);
	assert_int_equal(pwrite(fd, text, strlen(text), 0), strlen(text));
	return fd;
}

TEST(an_opener_decides_which_files_are_read)
{
	auto_judge struct judge judge = { policy_new() };
	char text[] = "a.test\ninclude /dev/null\n";
	struct error err;

	policy_open_with(judge.policy, open_only_the_top, text);
	assert_int_equal(policy_add_file(judge.policy, "top", &err), -1);
	assert_string_equal(err.text, "top:2: /dev/null is out of bounds");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_spelling_has_its_canonical_statement),
		cmocka_unit_test(an_unclear_line_is_an_error_with_its_cause),
		cmocka_unit_test(utf16_is_named),
		cmocka_unit_test(an_error_shows_no_credential),
		cmocka_unit_test(ties_that_disagree_do_not_load),
		cmocka_unit_test(expect_lines_are_checked_and_left_out),
		cmocka_unit_test(each_limit_is_exact),
		cmocka_unit_test(an_option_holds_one_rule_and_opens_no_file),
		cmocka_unit_test(an_opener_decides_which_files_are_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
