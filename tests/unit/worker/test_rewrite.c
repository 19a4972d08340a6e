#include "tests/unit/passage.h"
#include "tests/unit/unit.h"
#include "tests/unit/wire.h"

/* The tests give the secrets these placeholders, so that they can be spelt out. */
#define TOKEN "placeholder_1"
#define KEY "placeholder_2"
#define GET "GET / HTTP/1.1\r\nHost: ok.test\r\n"
/* user:placeholder_1 and user:t0ken */
#define BASIC_TOKEN "dXNlcjpwbGFjZWhvbGRlcl8x"
#define BASIC_VALUE "dXNlcjp0MGtlbg=="

static struct secrets secrets;
static struct judge judge;
static struct destination destination;
static struct rewrite how;
static bool verified_tls;
static struct http_request request;

static void add_secret(const char *name, struct cursor value, const char *placeholder)
{
	struct error err;

	assert_int_equal(secret_add(&secrets, name, value, &err), 0);
	free(secrets.items[secrets.count - 1].placeholder);
	secrets.items[secrets.count - 1].placeholder = mem_strdup(placeholder);
}

static int set_up(void **state)
{
	static const char *const statements[] = {
		"allow ok.test",	"allow other.test",
		"secret TOKEN ok.test", "secret KEY ok.test header=X-Key",
		"secret LARGE ok.test",
	};
	struct error err;

	(void)state;
	judge = (struct judge){ .policy = policy_new() };
	for (size_t i = 0; i < ARRAY_SIZE(statements); i++)
		assert_int_equal(policy_add_statement(judge.policy, "test", statements[i], &err),
				 0);
	assert_int_equal(policy_seal(judge.policy, &err), 0);
	add_secret("TOKEN", WIRE("t0ken"), TOKEN);
	add_secret("KEY", WIRE("k3y"), KEY);
	assert_true(destination_parse(WIRE("ok.test"), 443, &destination));
	how = (struct rewrite){ &secrets, &destination };
	verified_tls = true;
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	secret_free_all(&secrets);
	judge_free(&judge);
	return 0;
}

static const struct http_request *parsed(const char *text)
{
	assert_int_equal(http_parse_request(cursor_of_text(text), &request), PARSE_DONE);
	return &request;
}

/* With NULL for `expected`, it must be refused. */
static void assert_rewritten(const char *text, const char *expected, secret_set named)
{
	auto_buffer struct buffer out = { 0 };
	secret_set used = ~named;
	bool passed = passage_try(&judge, &how, verified_tls, parsed(text), &out, &used);

	assert_string_equal(buffer_text(&out), expected ? expected : "");
	assert_int_equal(passed, expected != NULL);
	assert_int_equal(used, named);
}

TEST(a_transparent_request_leaves_byte_for_byte)
{
	const char *text = "GET http://ok.test/a/../%41?b HTTP/1.1\r\nhOsT:ok.test \r\n"
			   "Proxy-Connection:\tx\r\nConnection: A\r\nA: Basic eDp5\r\n\r\n";

	assert_rewritten(text, text, 0);
	assert_rewritten("\r\n" GET "\r\n", GET "\r\n", 0);
	how.secrets = NULL;
	assert_rewritten(text, text, 0);
}

TEST(a_proxy_request_takes_origin_form)
{
	how.for_proxy = true;
	assert_rewritten("GET http://ok.test:81/a/../%41?b HTTP/1.1\r\nhost:OK.test:81\r\n\r\n",
			 "GET /a/../%41?b HTTP/1.1\r\nhost:OK.test:81\r\n\r\n", 0);
	assert_rewritten("GET http://ok.test:81?b HTTP/1.0\r\nA: b\r\n\r\n",
			 "GET /?b HTTP/1.0\r\nHost: ok.test:81\r\nA: b\r\n\r\n", 0);
}

TEST(a_proxy_request_loses_its_hop_by_hop_fields)
{
	how.for_proxy = true;
	assert_rewritten(GET
			 "a: 1\r\nproxy-authorization: x\r\nConnection: A , b\r\nAB: 2\r\n"
			 "Keep-Alive: 5\r\nConnection: c\r\nB: 3\r\nC: 4\r\nProxyish: 5\r\n\r\n",
			 GET "AB: 2\r\nProxyish: 5\r\n\r\n", 0);
	assert_rewritten(GET "Connection: host, content-length, close\r\nContent-Length: 1\r\n\r\n",
			 GET "Content-Length: 1\r\nConnection: close\r\n\r\n", 0);
	assert_rewritten(GET "Connection: Transfer-Encoding\r\nTransfer-Encoding: chunked\r\n\r\n",
			 GET "Transfer-Encoding: chunked\r\n\r\n", 0);
	assert_rewritten(GET "Connection: keep-alive, upgrade\r\nUpgrade: websocket\r\n\r\n",
			 GET "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n", 0);
}

TEST(valid_framing_leaves_in_its_plain_spelling)
{
	assert_rewritten(GET "Content-Length: 010\r\nA: b\r\n\r\n",
			 GET "A: b\r\nContent-Length: 10\r\n\r\n", 0);
	assert_rewritten(GET "Transfer-Encoding: , chunked,\r\n\r\n",
			 GET "Transfer-Encoding: chunked\r\n\r\n", 0);
	assert_rewritten(GET "Transfer-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n",
			 GET "Transfer-Encoding: gzip, chunked\r\nConnection: close\r\n\r\n", 0);
	assert_rewritten("OPTIONS http://ok.test HTTP/1.0\r\n\r\n",
			 "OPTIONS * HTTP/1.0\r\nHost: ok.test\r\n\r\n", 0);
	assert_rewritten("GET / HTTP/1.9\r\nHost: ok.test\r\n\r\n", GET "\r\n", 0);
	assert_rewritten("GET / HTTP/1.0\r\n\r\n", "GET / HTTP/1.0\r\nHost: ok.test\r\n\r\n", 0);
}

TEST(placeholders_are_swapped_in_values)
{
	assert_rewritten(GET "Authorization:  Bearer " TOKEN " \r\nB: c\r\n\r\n",
			 GET "Authorization:  Bearer t0ken \r\nB: c\r\n\r\n", 1);
	assert_rewritten(GET "x-key: " KEY TOKEN "p" KEY "\r\n\r\n",
			 GET "x-key: k3yt0kenpk3y\r\n\r\n", 3);
	assert_rewritten(GET "A: Basic " TOKEN "\r\n\r\n", GET "A: Basic t0ken\r\n\r\n", 1);
	assert_rewritten(GET "A: PLACEHOLDER_1\r\n\r\n", GET "A: PLACEHOLDER_1\r\n\r\n", 0);
}

TEST(placeholders_are_swapped_inside_basic_credentials)
{
	assert_rewritten(GET "Authorization: basic  " BASIC_TOKEN "\r\n\r\n",
			 GET "Authorization: Basic " BASIC_VALUE "\r\n\r\n", 1);
	/* placeholder_1: and placeholder_1:xy, with their padding and without. */
	assert_rewritten(GET
			 "A: Basic cGxhY2Vob2xkZXJfMTo=\r\nB: Basic cGxhY2Vob2xkZXJfMTp4eQ\r\n\r\n",
			 GET "A: Basic dDBrZW46\r\nB: Basic dDBrZW46eHk=\r\n\r\n", 1);
}

TEST(a_secret_needs_verified_tls_and_the_policy)
{
	assert_rewritten(GET "A: " TOKEN "\r\nB: " KEY "\r\n\r\n", NULL, 2);
	verified_tls = false;
	assert_rewritten(GET "A: " TOKEN "\r\n\r\n", NULL, 1);
	verified_tls = true;
	assert_true(destination_parse(WIRE("other.test"), 443, &destination));
	assert_rewritten(GET "A: " TOKEN "\r\n\r\n", NULL, 1);
	assert_rewritten(GET "Authorization: Basic " BASIC_TOKEN "\r\n\r\n", NULL, 1);
}

TEST(a_placeholder_anywhere_else_is_misuse)
{
	static const char *const heads[] = {
		"GET /" TOKEN " HTTP/1.0\r\n\r\n",
		"GET /?a=%70laceholder%5F%31 HTTP/1.0\r\n\r\n",
		"GET /?a=%2570lace%68older_%25%33%31 HTTP/1.0\r\n\r\n",
		"GET http://" TOKEN ".ok.test/ HTTP/1.0\r\n\r\n",
		TOKEN " / HTTP/1.0\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: " TOKEN "\r\n\r\n",
		GET "X-Placeholder_1: a\r\n\r\n",
		GET "Connection: " TOKEN "\r\n\r\n",
		GET "Upgrade: " TOKEN "\r\n\r\n",
		GET "Proxy-Authorization: Basic " BASIC_TOKEN "\r\n\r\n",
		"TRACE / HTTP/1.0\r\nA: " TOKEN "\r\n\r\n",
		"TRACK / HTTP/1.0\r\nA: " TOKEN "\r\n\r\n",
		GET "A: " TOKEN "\r\nX_HTTP_Method: PUT, trace\r\n\r\n",
		GET "X-Original-URL: /" TOKEN "\r\n\r\n",
		GET "X-Method-Override: " TOKEN "\r\n\r\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(heads); i++) {
		assert_rewritten(heads[i], NULL, 1);
		assert_int_equal(rewrite_find_placeholders(&secrets, &request), 1);
	}
	assert_int_equal(rewrite_find_placeholders(&secrets, parsed(GET "\r\n")), 0);
	parsed("CONNECT " KEY ".test:1 HTTP/1.0\nA: b\n " TOKEN "\n\n");
	assert_int_equal(rewrite_find_placeholders(&secrets, &request), 3);
}

TEST(secrets_cannot_grow_a_head_without_bound)
{
	auto_buffer struct buffer value = { 0 }, text = { 0 };

	wire_repeat(&value, "v", SECRET_SIZE_MAX);
	add_secret("LARGE", buffer_view(&value), "placeholder_3");
	buffer_add_text(&text, GET "A: ");
	wire_repeat(&text, "placeholder_3", REWRITE_HEAD_MAX / SECRET_SIZE_MAX);
	buffer_add_text(&text, "\r\n\r\n");
	assert_rewritten(buffer_text(&text), NULL, 4);
}

TEST(a_forgotten_secret_is_never_sent)
{
	secret_forget_values(&secrets);
	assert_string_equal(secrets.items[0].placeholder, TOKEN);
	assert_rewritten(GET "A: " TOKEN "\r\n\r\n", NULL, 1);
}

TEST(a_secret_is_read_as_people_save_it)
{
	struct error err;

	assert_int_equal(secret_add(&secrets, "A", WIRE("\xef\xbb\xbf a b\r\n"), &err), 0);
	assert_int_equal(secret_add(&secrets, "B", WIRE("a b"), &err), 0);
	assert_string_equal(secrets.items[2].value, "a b");
	assert_true(strlen(secrets.items[2].placeholder) >= strlen("outgate_secret_") + 32);
	assert_string_not_equal(secrets.items[2].placeholder, secrets.items[3].placeholder);
}

static void assert_not_added(const char *name, struct cursor value, const char *cause)
{
	struct error err;

	assert_int_equal(secret_add(&secrets, name, value, &err), -1);
	assert_non_null(strstr(err.text, cause));
	assert_null(strstr(err.text, "hush"));
}

TEST(a_bad_secret_is_refused_without_being_shown)
{
	auto_buffer struct buffer large = { 0 };

	wire_repeat(&large, "hush", SECRET_SIZE_MAX / 4 + 1);
	assert_not_added("A", buffer_view(&large), "longer");
	assert_not_added("A", WIRE("hush\r\nHost: no.test"), "line break");
	assert_not_added("A", WIRE("hush\0hush"), "control");
	assert_not_added("A", WIRE("\n"), "empty");
	assert_not_added("KEY", WIRE("hush"), "twice");
	while (secrets.count < SECRETS_MAX) {
		auto_free char *name = mem_printf("S%zu", secrets.count);

		add_secret(name, WIRE("hush"), name);
	}
	assert_not_added("A", WIRE("hush"), "at most 32");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_transparent_request_leaves_byte_for_byte, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_proxy_request_takes_origin_form, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_proxy_request_loses_its_hop_by_hop_fields, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(valid_framing_leaves_in_its_plain_spelling, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(placeholders_are_swapped_in_values, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(placeholders_are_swapped_inside_basic_credentials,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_secret_needs_verified_tls_and_the_policy, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_placeholder_anywhere_else_is_misuse, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(secrets_cannot_grow_a_head_without_bound, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_forgotten_secret_is_never_sent, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_secret_is_read_as_people_save_it, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_bad_secret_is_refused_without_being_shown, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
