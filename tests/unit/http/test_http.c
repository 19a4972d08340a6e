#include "tests/unit/http_stream.h"
#include "tests/unit/unit.h"

#define GET "GET / HTTP/1.1\r\nHost: h\r\n"
#define POST "POST / HTTP/1.1\r\nHost: h\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define WEBSOCKET "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n"

struct row {
	const char *input, *expected;
};

static struct http_request request;
static struct http_response response;

static const struct row good_requests[] = {
	{ GET "\r\n", "GET / h <>\n" },
	{ "\r\n" GET "\r\n\r\n" GET "\r\n", "GET / h <>\nGET / h <>\n" },
	{ "GET /a?b[]={c}|\xc3\xa9?/ HTTP/1.0\r\n\r\n", "GET /a?b[]={c}|%C3%A9?/  <>\n" },
	{ "GET HTTP://h:81?q HTTP/1.1\r\nhOST:\t x \r\n\r\n", "GET /?q h:81 <>\n" },
	{ "GET http://[::1]/@a HTTP/1.0\r\n\r\n", "GET /@a [::1] <>\n" },
	{ "OPTIONS * HTTP/1.1\r\nHost:h\r\nEmpty:\r\nX_y: \xff\r\n\r\n", "OPTIONS * h <>\n" },
	{ POST "Content-Length: 3\r\n\r\nabc" GET "\r\n", "POST / h <abc>\nGET / h <>\n" },
	{ POST "Content-Length: 0\r\n\r\n", "POST / h <>\n" },
	{ POST "Content-Length: 9223372036854775807\r\n\r\nab", "POST / h <abmore" },
	{ POST "transfer-encoding: Chunked\r\n\r\n1\r\na\r\n00A\r\n0123456789\r\n0\r\n\r\n" GET
	       "\r\n",
	  "POST / h <a0123456789>\nGET / h <>\n" },
	{ POST CHUNKED "\r\n2;a;b=c;d=\"\\\";\"\r\n\r\n\r\n0;e\r\nDigest: x\r\nB:\r\n\r\n",
	  "POST / h <%0D%0A>\n" },
	{ POST "Content-Length: 010\r\n\r\n0123456789", "POST / h <0123456789>\n" },
	{ POST "Transfer-Encoding: gzip,\r\n" CHUNKED "\r\n1\r\na\r\n0\r\n\r\n", "POST / h <a>\n" },
	{ "GET / HTTP/1.2\r\nHost: h\r\n\r\n", "GET / h <>\n" },
	{ "OPTIONS http://h HTTP/1.0\r\n\r\n", "OPTIONS * h <>\n" },
	/* As nc and socat, corkscrew with a password, Python, and Go send it. */
	{ "CONNECT h:22 HTTP/1.0\r\n\r\n", "CONNECT  h:22 <>\n" },
	{ "CONNECT h:22 HTTP/1.0\nProxy-Authorization: Basic eDp5\r\n\r\n", "CONNECT  h:22 <>\n" },
	{ "CONNECT [::1]:22 HTTP/1.1\r\n\r\n", "CONNECT  [::1]:22 <>\n" },
	{ "CONNECT h:22 HTTP/1.1\r\nHost: h\r\nContent-Length: 0\r\n\r\n", "CONNECT  h:22 <>\n" },
	{ "CONNECT h:22 HTTP/1.0\n\nSSH", "CONNECT  h:22 <>\nmore" },
};

/* The head, without its empty line, and a part of the problem. */
static const struct row bad_requests[] = {
	{ "GET / HTTP/1.1\nHost: h\r\n", "LF" },
	{ "GET / HTTP/1.1\r\nHost: h\n", "LF" },
	{ GET "\n", "LF" },
	{ "\n" GET, "first line" },
	{ "\r\n\r\n" GET, "first line" },
	{ " " GET, "first line" },
	{ "GET  / HTTP/1.0\r\n", "first line" },
	{ "GET\t/ HTTP/1.0\r\n", "first line" },
	{ "GET /a b HTTP/1.0\r\n", "first line" },
	{ "GET /\r HTTP/1.0\r\n", "first line" },
	{ "GET /\x7f HTTP/1.0\r\n", "first line" },
	{ "GET /\r\n", "first line" },
	{ "GET / http/1.0\r\n", "first line" },
	{ "GET / HTTP/1.0 \r\n", "version" },
	{ "GET / HTTP/1.10\r\nHost: h\r\n", "version" },
	{ "PRI * HTTP/2.0\r\n", "version" },
	{ "ABCDEFGHIJKLMNOPQRSTUVWXYZABCDEFG / HTTP/1.0\r\n", "method" },
	{ "GET /a#b HTTP/1.0\r\n", "fragment" },
	{ "GET http://ok.test@no.test/ HTTP/1.0\r\n", "user name" },
	{ "GET http:///a HTTP/1.0\r\n", "no host" },
	{ "GET ftp://h/ HTTP/1.0\r\n", "neither a path" },
	{ "GET h:80 HTTP/1.0\r\n", "neither a path" },
	{ "GET * HTTP/1.0\r\n", "neither a path" },
	{ "CONNECT h:22/x HTTP/1.0\r\n", "HOST:PORT" },
	{ "CONNECT u@h:22 HTTP/1.0\r\n", "user name" },
	{ "connect / HTTP/1.0\r\n", "capitals" },
	{ "CONNECT h:22 HTTP/1.0\r\nContent-Length: 1\r\n", "body" },
	{ "CONNECT h:22 HTTP/1.1\r\n" CHUNKED, "body" },
	{ "GET / HTTP/1.1\r\n", "no Host" },
	{ "GET http://h/ HTTP/1.1\r\n", "no Host" },
	{ GET "host: h\r\n", "more than one Host" },
	{ GET "A: b\r\n c\r\n", "folded" },
	{ "GET / HTTP/1.0\r\n\tA: b\r\n", "folded" },
	{ GET "A : b\r\n", "name" },
	{ GET "\xa0X: b\r\n", "name" },
	{ GET ": b\r\n", "name" },
	{ GET "A\r\n", "colon" },
	{ GET "A: b\rContent-Length: 1\r\n", "control" },
	{ GET "A: \vb\r\n", "control" },
	{ POST "Content_Length: 1\r\n", "ambiguously" },
	{ POST "Transfer_Encoding: chunked\r\n", "ambiguously" },
	{ POST "Content-Length: 1\r\nContent-Length: 1\r\n", "more than one" },
	{ POST "Content-Length: 1, 1\r\n", "plain number" },
	{ POST "Content-Length: +1\r\n", "plain number" },
	{ POST "Content-Length:\r\n", "plain number" },
	{ POST "Content-Length: 9223372036854775808\r\n", "plain number" },
	{ POST "Content-Length: 18446744073709551617\r\n", "plain number" },
	{ POST CHUNKED "Content-Length: 0\r\n", "both" },
	{ POST CHUNKED CHUNKED, "not chunked" },
	{ POST "Transfer-Encoding: chunked, gzip\r\n", "not chunked" },
	{ POST "Transfer-Encoding: gzip\r\n", "not chunked" },
	{ POST "Transfer-Encoding: identity, chunked\r\n", "not chunked" },
	{ POST "Transfer-Encoding: chunked;a=b\r\n", "not chunked" },
	{ POST "Transfer-Encoding: ,\r\n", "not chunked" },
	{ POST "Content.Length: 1\r\n", "ambiguously" },
	{ "POST / HTTP/1.0\r\n" CHUNKED, "HTTP/1.0" },
};

static const char *const bad_chunks[] = {
	"\r\n",
	"1\n",
	"1 \r\n",
	" 1\r\n",
	"0x1\r\n",
	"+1\r\n",
	"1_0\r\n",
	"1\r\r\n",
	"8000000000000000\r\n",
	"10000000000000001\r\n",
	"1;\r\n",
	"1; a \r\n",
	"1;a=\r\n",
	"1;a=\"b\r\n",
	"1;a=\"\\\"\r\n",
	"1;a=\"\r\"\r\n",
	"1;a\nb\r\n",
	"1\r\nab\r\n",
	"1\r\nab\n",
	"1\r\na\n",
	"1\r\na\rb",
	"0\r\n\n",
	"0\r\nA: b\n",
	"0\r\n A: b\r\n",
	"0\r\nGET / HTTP/1.1\r\n",
	"0\r\nContent-Length: 1\r\n",
	"0\r\nHost: no.test\r\n",
	"0\r\nUpgrade: h2c\r\n",
	"0\r\nTransfer-Encoding: chunked\r\n",
};

static const struct row responses[] = {
	{ OK "Content-Length: 2\r\n\r\nab" OK "\r\nrest", "200 <ab>\n200 <restmore" },
	{ "HTTP/1.1 200\nContent-Length: 02\n\nab\nHTTP/1.0  404 \xe9\n\n", "200 <ab>\n404 <more" },
	{ "HTTP/1.1 100 Continue\r\n\r\n" OK "Content-Length: 0\r\n\r\n", "100 <>\n200 <>\n" },
	{ "HTTP/1.1 204 \r\nContent-Length: 5\r\n" CHUNKED "\r\n", "204 <>\n" },
	{ "HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", "304 <>\n" },
	{ OK "Content-Length: 1, 1\r\nContent-Length: 1\r\n\r\na", "200 <a>\n" },
	{ OK "A b : \1\r\n Content-Length: 9\r\nContent-Length: 1\r\n\r\na", "200 <a>\n" },
	{ OK "Transfer-Encoding: gzip\r\n" CHUNKED
	     "\r\n1  \na\n1 ; x y\r\nb\r\n0\nContent-Length: 2\n\n",
	  "200 <ab>\n" },
	{ OK "Transfer-Encoding: gzip\r\n\r\n0\r\n\r\n", "200 <0%0D%0A%0D%0Amore" },
	{ OK CHUNKED "\r\n1 1\r\n", "200 <invalid" },
	{ OK CHUNKED "\r\n1\nab\n", "200 <ainvalid" },
	{ OK "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", "invalid" },
	{ OK "Content-Length: 1, 2\r\n\r\n", "invalid" },
	{ OK "Content-Length: -1\r\n\r\n", "invalid" },
	{ OK "Content-Length:\r\n\r\n", "invalid" },
	{ OK "Content-Length : 1\r\n\r\n", "invalid" },
	{ OK "Content-Length: 1\r\n 0\r\n\r\n", "invalid" },
	{ OK "Content-Length: 1\r\n" CHUNKED "\r\n", "invalid" },
	{ OK "Transfer-Encoding: chunked, gzip\r\n\r\n", "invalid" },
	{ OK CHUNKED CHUNKED "\r\n", "invalid" },
	{ "HTTP/1.0 200 OK\r\n" CHUNKED "\r\n", "invalid" },
	{ OK "A: b\rContent-Length: 1\r\n\r\n", "invalid" },
	{ "HTTP/1.1 200 OK\rContent-Length: 1\r\n\r\n", "invalid" },
	{ "HTTP/1.1 1010 OK\r\n\r\n", "invalid" },
	{ "HTTP/1.1 099 OK\r\n\r\n", "invalid" },
	{ "HTTP/1.1 20 OK\r\n\r\n", "invalid" },
	{ "HTTP/2.0 200 OK\r\n\r\n", "invalid" },
	{ "SSH-2.0-x\r\n\r\n", "invalid" },
};

/* Whole, byte by byte (seed 40), and in pieces of other sizes. */
static void assert_story(struct cursor input, bool of_responses, const char *expected)
{
	for (uint64_t seed = 0; seed <= 40; seed += 8) {
		auto_buffer struct buffer story = { 0 };

		stream_read(input, of_responses, seed, &story);
		assert_string_equal(buffer_text(&story), expected);
	}
}

static const struct http_request *parsed(const char *text)
{
	assert_int_equal(http_parse_request(cursor_of_text(text), &request), PARSE_DONE);
	return &request;
}

static const struct http_response *answered(const char *text, bool to_head)
{
	assert_int_equal(http_parse_response(cursor_of_text(text), to_head, &response), PARSE_DONE);
	return &response;
}

TEST(sound_requests_are_framed)
{
	for (size_t i = 0; i < ARRAY_SIZE(good_requests); i++)
		assert_story(cursor_of_text(good_requests[i].input), false,
			     good_requests[i].expected);
}

TEST(unsound_heads_are_refused_with_their_cause)
{
	for (size_t i = 0; i < ARRAY_SIZE(bad_requests); i++) {
		auto_free char *head = mem_printf("%s\r\n", bad_requests[i].input);

		if (http_parse_request(cursor_of_text(head), &request) != PARSE_INVALID ||
		    !strstr(request.head.problem, bad_requests[i].expected))
			fail_msg("not refused for \"%s\": %s", bad_requests[i].expected, head);
		assert_story(cursor_of_text(head), false, "invalid");
	}
	assert_story(WIRE(GET "A: \0\r\n\r\n"), false, "invalid");
	assert_story(WIRE("GET /\0 HTTP/1.0\r\n\r\n"), false, "invalid");
	assert_story(WIRE(OK "A: \0\r\n\r\n"), true, "invalid");
}

TEST(unsound_chunks_are_refused)
{
	for (size_t i = 0; i < ARRAY_SIZE(bad_chunks); i++) {
		auto_free char *text = mem_printf(POST CHUNKED "\r\n%s", bad_chunks[i]);

		assert_story(cursor_of_text(text), false,
			     strstr(text, "1\r\na") ? "POST / h <ainvalid" : "POST / h <invalid");
	}
}

TEST(responses_are_framed_if_their_end_is_certain)
{
	for (size_t i = 0; i < ARRAY_SIZE(responses); i++)
		assert_story(cursor_of_text(responses[i].input), true, responses[i].expected);
}

TEST(the_parts_of_a_head_point_into_it)
{
	parsed("\r\nGET https://h:1/p?q HTTP/1.1\r\nHost: i\r\nA:  b c\t\r\n\r\nnext");
	assert_int_equal(request.form, HTTP_ABSOLUTE_FORM);
	assert_true(request.https && request.has_host && cursor_is(request.host, "i"));
	assert_true(cursor_is(request.path, "/p") && cursor_is(request.query, "?q"));
	assert_true(cursor_is(request.head.start_line, "GET https://h:1/p?q HTTP/1.1\r\n"));
	assert_string_equal((const char *)request.head.bytes.data + request.head.bytes.size,
			    "next");
	assert_int_equal(request.head.field_count, 2);
	assert_true(cursor_is(request.head.fields[1].name, "A"));
	assert_true(cursor_is(request.head.fields[1].value, "b c"));
	assert_true(cursor_is(request.head.fields[1].line, "A:  b c\t\r\n"));
	assert_int_equal(parsed(GET "\r\n")->form, HTTP_ORIGIN_FORM);
	assert_int_equal(parsed("CONNECT h:1 HTTP/1.0\r\n\r\n")->form, HTTP_AUTHORITY_FORM);
	assert_int_equal(http_parse_request(WIRE(GET "\r"), &request), PARSE_MORE);
}

TEST(the_last_message_is_known)
{
	assert_false(parsed(GET "\r\n")->head.last);
	assert_true(parsed(GET "Connection: a\r\nConnection: b , Close\r\n\r\n")->head.last);
	assert_true(parsed("GET / HTTP/1.0\r\n\r\n")->head.last);
	assert_false(parsed("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n")->head.last);
	assert_true(answered(OK "\r\n", false)->head.last);
	assert_false(answered(OK "\r\n", true)->head.last);
	assert_int_equal(answered(OK "Content-Length: 7\r\n\r\n", true)->head.length, 0);
	assert_false(answered("HTTP/1.0 100 Continue\r\n\r\n", false)->head.last);
}

TEST(only_a_sound_upgrade_is_websocket)
{
	static const char *const others[] = {
		GET "Upgrade: websocket\r\n\r\n",
		GET "Connection: upgrade\r\nUpgrade: h2c, websocket\r\n\r\n",
		GET "Upgrade: h2c\r\n" WEBSOCKET "\r\n",
		GET WEBSOCKET "Content-Length: 1\r\n\r\n",
		POST WEBSOCKET "\r\n",
		"GET / HTTP/1.0\r\n" WEBSOCKET "\r\n",
	};

	assert_true(parsed(GET WEBSOCKET "\r\n")->websocket);
	assert_false(parsed(GET "\r\n")->upgrade);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_true(parsed(others[i])->upgrade && !request.websocket);
	assert_true(answered("HTTP/1.1 101 \r\n" WEBSOCKET "\r\n", false)->websocket);
	assert_false(answered("HTTP/1.1 101 \r\nUpgrade: h2c\r\n\r\n", false)->websocket);
	assert_false(answered(OK WEBSOCKET "\r\n", false)->websocket);
}

/* `filler` may stand `most` times between the other two, and no more. */
static void assert_limit(const char *before, const char *filler, size_t most, const char *after)
{
	for (size_t times = most; times <= most + 1; times++) {
		auto_buffer struct buffer input = { 0 };

		buffer_add_text(&input, before);
		wire_repeat(&input, filler, times);
		buffer_add_text(&input, after);
		assert_story(buffer_view(&input), false,
			     times == most		 ? "POST / h <>\n"
			     : strstr(before, "chunked") ? "POST / h <invalid"
							 : "invalid");
	}
}

TEST(sizes_have_their_limits)
{
	assert_limit(POST "A: ", "a", HTTP_HEAD_MAX - strlen(POST "A: \r\n\r\n"), "\r\n\r\n");
	assert_limit(POST, "A: b\r\n", HTTP_FIELDS_MAX - 1, "\r\n");
	assert_limit(POST "Connection: ", "a,", HTTP_OPTIONS_MAX, "\r\n\r\n");
	assert_limit(POST CHUNKED "\r\n0;", "a", HTTP_CHUNK_LINE_MAX - 4, "\r\n\r\n");
	assert_limit(POST CHUNKED "\r\n0\r\n", "A:\r\n", (HTTP_TRAILERS_MAX - 2) / 4, "\r\n");
}

TEST(waiting_for_a_head_resumes_where_it_stopped)
{
	size_t scanned = 0;

	assert_false(http_head_is_ready(WIRE(GET), &scanned));
	assert_int_equal(scanned, strlen(GET));
	assert_true(http_head_is_ready(WIRE(GET "\r\n"), &scanned));
	scanned = 8;
	assert_false(http_head_is_ready(WIRE("a\n\n45678x"), &scanned));
}

static void assert_damage_reads_alike(const struct row *rows, size_t count, bool of_responses)
{
	uint64_t seed = 3;

	for (size_t i = 0; i < 4000; i++) {
		auto_buffer struct buffer input = { 0 }, story = { 0 };

		wire_damage(&input, cursor_of_text(rows[i % count].input), &seed);
		stream_read(buffer_view(&input), of_responses, 0, &story);
		assert_story(buffer_view(&input), of_responses, buffer_text(&story));
	}
}

TEST(any_split_of_damaged_input_reads_alike)
{
	assert_damage_reads_alike(good_requests, ARRAY_SIZE(good_requests), false);
	assert_damage_reads_alike(responses, ARRAY_SIZE(responses), true);
}

TEST(sniffing_tells_http_from_other_protocols)
{
	static const char *const others[] = {
		"SSH-2",
		"hello",
		"\x16",
		"*1\r\n",
		" ",
		"PING\r\n",
		"EHLO h\r\n",
		"GET  /",
		"PRI * HTTP/2",
		"OPTIONS * RTSP/1.0\r\n",
		"ABCDEFGHIJKLMNOPQRSTUVWXYZABCDEFG",
	};
	const char *line = "\r\nM-SEARCH http://h/ HTTP/1.";
	auto_buffer struct buffer endless = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_int_equal(http_sniff(cursor_of_text(others[i])), PARSE_INVALID);
	for (size_t size = 0; size < strlen(line); size++)
		assert_int_equal(http_sniff(cursor_of(line, size)), PARSE_MORE);
	assert_int_equal(http_sniff(cursor_of_text(line)), PARSE_DONE);
	buffer_add_text(&endless, "GET ");
	wire_repeat(&endless, "/", HTTP_SNIFF_MAX);
	assert_int_equal(http_sniff(buffer_view(&endless)), PARSE_DONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sound_requests_are_framed),
		cmocka_unit_test(unsound_heads_are_refused_with_their_cause),
		cmocka_unit_test(unsound_chunks_are_refused),
		cmocka_unit_test(responses_are_framed_if_their_end_is_certain),
		cmocka_unit_test(the_parts_of_a_head_point_into_it),
		cmocka_unit_test(the_last_message_is_known),
		cmocka_unit_test(only_a_sound_upgrade_is_websocket),
		cmocka_unit_test(sizes_have_their_limits),
		cmocka_unit_test(waiting_for_a_head_resumes_where_it_stopped),
		cmocka_unit_test(any_split_of_damaged_input_reads_alike),
		cmocka_unit_test(sniffing_tells_http_from_other_protocols),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
