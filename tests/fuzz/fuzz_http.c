/*
 * HTTP, as requests and as responses: any split reads alike; a rewritten head is framed like the
 * one that was judged; and a secret leaves only inside verified TLS.
 */
#include "gateway/http/forwarded_head.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/http_stream.h"
#include "tests/unit/passage.h"

static char name[] = "TOKEN", placeholder[] = "placeholder", value[] = "the secret's value";
static const struct secrets secrets = { { { name, placeholder, value } }, 1 };
static struct http_request before, after;

static void check_splits(struct cursor input, bool responses)
{
	auto_buffer struct buffer whole = { 0 }, split = { 0 };

	stream_read(input, responses, 0, &whole);
	stream_read(input, responses, input.size, &split);
	assert(fuzz_same(buffer_view(&whole), buffer_view(&split)));
}

static const struct judge *the_judge(void)
{
	static struct judge judge;
	struct error err;

	if (!judge.policy) {
		judge.policy = policy_new();
		fuzz_must(
			policy_add_allow(judge.policy, "ok.test secret=TOKEN query=key", 1, &err) ==
				0 &&
			policy_add_statement(judge.policy, "", "secret TOKEN ok.test", &err) == 0 &&
			policy_seal(judge.policy, &err) == 0);
	}
	return &judge;
}

/* A secret changes no parameter but its own. */
static void check_query(struct cursor sent, struct cursor left)
{
	struct cursor one, other;

	assert(cursor_accept(&sent, "?") == cursor_accept(&left, "?"));
	while (cursor_split(&sent, '&', &one)) {
		fuzz_must(cursor_split(&left, '&', &other));
		assert(fuzz_same(one, other) ||
		       (cursor_accept(&one, "key=") && cursor_accept(&other, "key=")));
	}
	assert(!left.size);
}

static void check_alike(struct cursor head)
{
	if (http_parse_request(head, &after) != PARSE_DONE) {
		/* Host or Connection can be added, and secrets lengthen a head. */
		assert(head.size > HTTP_HEAD_MAX || before.head.field_count == HTTP_FIELDS_MAX);
		return;
	}
	assert(after.head.bytes.size == head.size);
	assert(after.head.framing == before.head.framing &&
	       after.head.length == before.head.length);
	assert(fuzz_same(after.method, before.method) && fuzz_same(after.path, before.path));
	check_query(before.query, after.query);
	assert(!before.has_host || fuzz_same(after.host, before.host));
	assert(after.upgrade == before.upgrade && after.websocket == before.websocket);
}

static bool is_respelt(void)
{
	struct cursor line = before.head.start_line;
	struct forward forward;

	forward_plan(&forward, &before, false, false, false);
	return forward.respell || !before.has_host || cursor_is(before.path, "*") ||
	       line.data[line.size - strlen("1\r\n")] > '1';
}

static void check_rewrite(bool verified_tls, bool for_proxy)
{
	const struct destination destination = { .name = { 7, "ok.test" }, .port = 443 };
	const struct rewrite how = { &secrets, &destination, for_proxy };
	secret_set used, found = rewrite_find_placeholders(&secrets, &before);
	auto_buffer struct buffer out = { 0 };
	struct cursor original = before.head.bytes;

	if (!passage_try(the_judge(), &how, verified_tls, &before, &out, &used)) {
		assert(!out.size && used && used == found);
		return;
	}
	assert(verified_tls || (!found && !used));
	cursor_accept(&original, "\r\n");
	assert(used || for_proxy || is_respelt() || fuzz_same(buffer_view(&out), original));
	check_alike(buffer_view(&out));
}

static void fuzz(struct cursor input)
{
	enum parse sniffed = http_sniff(input);

	check_splits(input, false);
	check_splits(input, true);
	if (http_parse_request(input, &before) != PARSE_DONE)
		return;
	assert(sniffed != PARSE_MORE);
	if (before.form == HTTP_AUTHORITY_FORM) {
		rewrite_find_placeholders(&secrets, &before);
		return;
	}
	for (int way = 0; way < 4; way++)
		check_rewrite(way & 1, way & 2);
}
