/*
 * A response from a host that is sent secrets. What the client gets is soundly framed, holds no
 * value, and does not depend on how the server's bytes were split.
 */
#include <sys/param.h>

#include "gateway/worker/secrets/echo.h"
#include "tests/fuzz/fuzz.h"

/* Keeps compression bombs from using up the fuzzer's time. */
#define OUTPUT_MAX 300000
#define HELD_MAX (1 << 20)

static char even[] = "tok-3f9a1c7e5b2d4086", even_placeholder[] = "outgate_secret_abcde";
static char odd[] = "p/w&%\\x+", odd_placeholder[] = "outgate_secret_fghij";
static const struct secrets secrets = {
	{ { NULL, even_placeholder, even }, { NULL, odd_placeholder, odd } }, 2
};
static const char *const requests[] = {
	"GET / HTTP/1.1\r\n\r\n",
	"GET / HTTP/1.0\r\n\r\n",
	"GET / HTTP/1.1\r\nRange: bytes=3-9\r\n\r\n",
	"GET / HTTP/1.1\r\nRange: bytes=-30\r\n\r\n",
};
static struct http_response response;

/* Returns whether the response passed whole. The body arrives `step` bytes at a time. */
static bool check(uint8_t choice, struct cursor input, size_t step, struct buffer *out)
{
	static struct needles *needles;
	auto_with(echo_free) struct echo echo = { 0 };
	auto_buffer struct buffer asked = { 0 };
	enum echo_step result = ECHO_AGAIN;
	struct cursor in;

	needles = needles ? needles : needles_new(&secrets);
	echo.masker = (struct masker){ needles, choice & 4 ? 3 : 1 };
	echo_request(&echo, cursor_of_text(requests[choice % ARRAY_SIZE(requests)]), &asked);
	if (http_parse_response(input, false, &response) != PARSE_DONE ||
	    (response.status < 200 && response.status != 101) ||
	    !echo_head(&echo, &response, false, out))
		return false;
	fuzz_must(cursor_skip(&input, response.head.bytes.size));
	for (in = cursor_of(input.data, 0); result == ECHO_AGAIN && out->size < OUTPUT_MAX;) {
		result = echo_body(&echo, &in, !input.size, out);
		assert(echo_held(&echo) < HELD_MAX);
		if (result == ECHO_NEEDS_INPUT && input.size) {
			in.size += MIN(step, input.size);
			fuzz_must(cursor_skip(&input, MIN(step, input.size)));
			result = ECHO_AGAIN;
		}
	}
	return result == ECHO_DONE && out->size < OUTPUT_MAX / 16;
}

/* As a client would. False for a head that masking has made too large for our own parser. */
static bool read_body(struct cursor output, struct buffer *content)
{
	struct http_body body;
	struct cursor data;
	size_t size;

	if (http_parse_response(output, false, &response) != PARSE_DONE) {
		assert(response.head.field_count == HTTP_FIELDS_MAX);
		return false;
	}
	fuzz_must(cursor_skip(&output, response.head.bytes.size));
	http_body_start(&body, &response.head);
	if (response.head.framing == HTTP_UNTIL_CLOSE)
		body.data = output.size;
	while (!http_body_is_done(&body)) {
		fuzz_must(cursor_take(&output, body.data, &data));
		buffer_add_cursor(content, data);
		body.data = 0;
		if (!http_body_is_done(&body))
			fuzz_must(http_body_frame(&body, output, &size) == PARSE_DONE &&
				  cursor_skip(&output, size));
	}
	assert(!output.size);
	return true;
}

static bool holds(struct buffer *text, const char *word)
{
	return memmem(buffer_text(text), text->size, word, strlen(word));
}

static void fuzz(struct cursor input)
{
	auto_buffer struct buffer whole = { 0 }, split = { 0 }, first = { 0 }, second = { 0 };
	uint8_t choice;
	bool passed;

	if (!cursor_u8(&input, &choice))
		return;
	passed = check(choice, input, input.size, &whole);
	passed &= check(choice, input, 1 + choice / 8, &split);
	assert(!holds(&whole, even) && !holds(&split, even));
	if (!passed || !read_body(buffer_view(&whole), &first) ||
	    !read_body(buffer_view(&split), &second))
		return;
	assert(!holds(&second, even) && !(choice & 4 && holds(&second, odd)));
	/* Only the digit before a secret in base64 may have passed before the secret showed. */
	assert(first.size == second.size);
	assert(fuzz_same(buffer_view(&first), buffer_view(&second)) || holds(&first, "91dGdh") ||
	       holds(&first, "vdXRnY") || response.status == 206);
}
