/* A signed request with its body, and a file of AWS keys. */
#include "gateway/worker/aws/chunks.h"
#include "tests/fuzz/fuzz.h"

static void check_keys(struct cursor input)
{
	auto_buffer struct buffer value = { 0 };
	struct aws_keys keys;
	struct error err;

	if (aws_keys_normalize(input, &value, &err) < 0)
		return;
	fuzz_must(aws_keys_split(buffer_view(&value), &keys));
	assert(keys.id.size && keys.secret.size && !cursor_find(keys.token, " "));
	assert(strcspn(buffer_text(&value), "\r\n") == value.size);
}

static bool sign_body(struct aws_chunks chunks, struct cursor body, size_t step, struct buffer *out)
{
	struct cursor piece;
	bool sound = true;

	while (sound && body.size &&
	       cursor_take(&body, step < body.size ? step : body.size, &piece))
		sound = aws_chunks_add(&chunks, piece, out);
	sound = sound && aws_chunks_are_complete(&chunks);
	aws_chunks_free(&chunks);
	return sound;
}

static void check_chunks(struct aws_chunks chunks, struct cursor body)
{
	auto_buffer struct buffer whole = { 0 }, split = { 0 };
	bool sound = sign_body(chunks, body, SIZE_MAX, &whole);

	fuzz_must(sound == sign_body(chunks, body, 7, &split));
	assert(fuzz_same(buffer_view(&whole), buffer_view(&split)));
	assert(!sound || whole.size == body.size);
}

static void fuzz(struct cursor input)
{
	const struct aws_keys keys = { cursor_of_text("REAL"), cursor_of_text("secret") };
	auto_buffer struct buffer head = { 0 };
	struct http_request request, sent;
	struct aws_claim claim, again;
	struct aws_chunks chunks = { 0 };

	check_keys(input);
	if (http_parse_request(input, &request) != PARSE_DONE || !request.path.size ||
	    aws_claim_read(&request, &claim) || !cursor_skip(&input, request.head.bytes.size) ||
	    (claim.form && aws_claim_check_form(&claim, request.query, input)))
		return;
	if (!*claim.payload)
		memcpy(claim.payload, aws_digest(input).text, sizeof(claim.payload));
	aws_sign_head(&chunks.signer, &keys, &claim, 0, request.head.bytes, &head);
	chunks.has_trailer = claim.signed_trailer;
	check_chunks(chunks, input);
	if (head.size > HTTP_HEAD_MAX || request.head.field_count + 3 > HTTP_FIELDS_MAX)
		return;
	/* What leaves is framed alike, and has one credential: ours, for the scope that was judged.
	 */
	fuzz_must(http_parse_request(buffer_view(&head), &sent) == PARSE_DONE);
	assert(sent.head.bytes.size == head.size && fuzz_same(sent.path, request.path));
	assert(sent.head.framing == request.head.framing &&
	       sent.head.length == request.head.length);
	fuzz_must(!aws_claim_read(&sent, &again));
	assert(strcmp(again.key_id, "REAL") == 0 && strcmp(again.scope, claim.scope) == 0);
}
