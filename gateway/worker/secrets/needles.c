/*
 * Needles follow from the value alone, and not from the requests that carried it. So there is
 * nothing for the sandbox to grow, and they also find what a server kept from an earlier task.
 */
#include "gateway/worker/secrets/needles.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/memory.h"
#include "gateway/http/syntax.h"
#include "gateway/shared/aws_keys.h"
#include "gateway/worker/secrets/unescape.h"

#define BYTES_PER_GATE_BYTE 6
/* Anything shorter that is not the value itself turns up in innocent text. */
#define DERIVED_SIZE_MIN 8
/* A shorter id of an AWS key is a word, such as "minioadmin". */
#define KEY_ID_SIZE_MIN 16
#define HEX_DIGITS "0123456789abcdef"

/* RFC 4648 4 */
static const uint8_t base64[64] =
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

uint8_t edge_replace(const struct edge *edge, uint8_t digit)
{
	const uint8_t *found = memchr(base64, digit, sizeof(base64));

	if (!edge->mask || !found || ((found - base64) & edge->mask) != edge->bits)
		return 0;
	return base64[((found - base64) & ~edge->mask) | edge->replacement];
}

bool edge_follows_colon(const struct edge *edge, uint8_t digit)
{
	return edge->mask &&
	       digit == base64[(':' << __builtin_popcount(edge->mask) | edge->bits) & 0x3f];
}

static void allow_pair(struct needles *needles, uint8_t first, uint8_t second)
{
	uint16_t pair;

	memcpy(&pair, (uint8_t[]){ first, second }, sizeof(pair));
	needles->may_begin[pair] = true;
}

static void index_needle(struct needles *needles, const struct needle *needle)
{
	struct cursor text = buffer_view(&needle->text);
	uint8_t first = text.data[0];

	for (unsigned int next = 0; next <= UINT8_MAX; next++) {
		bool begins_escape = next && strchr(ESCAPINGS, (int)next);

		if (needle->gate < 2 || begins_escape || next == text.data[1] || next == '+' ||
		    next == ' ')
			allow_pair(needles, first, (uint8_t)next);
		if (first == '+' || first == ' ')
			allow_pair(needles, first == '+' ? ' ' : '+', (uint8_t)next);
		/* A letter or a digit is escaped only by its number. */
		for (const char *escaping = ESCAPINGS; *escaping && !isalnum(first); escaping++)
			allow_pair(needles, *escaping, (uint8_t)next);
	}
	allow_pair(needles, '%', '0' + (first >> 4 & 7));
	for (const char *pair = "\\u\\x\\\\&#&a%2%5"; *pair; pair += 2)
		allow_pair(needles, pair[0], pair[1]);
}

/* RFC 3986 2.3: what no ordinary escaping touches. So is the NUL of UTF-16. */
static bool is_unreserved(uint8_t byte)
{
	return isalnum(byte) || !byte || strchr("-._~", byte);
}

uint8_t needles_chain_of(uint8_t first)
{
	return first == '+' ? ' ' : first && strchr(ESCAPINGS, first) ? ESCAPING_PERCENT : first;
}

/* Takes the needle's buffers. */
static void add(struct needles *needles, struct needle needle)
{
	struct cursor text = buffer_view(&needle.text);
	uint32_t *chain = &needles->chains[needles_chain_of(text.data[0])];

	needle.next = *chain;
	*chain = (uint32_t)needles->count + 1;
	needle.gate = MAX(1, MIN(text.size / BYTES_PER_GATE_BYTE, NEEDLE_GATE_MAX));
	if (cursor_span(&text, is_unreserved).size != needle.text.size ||
	    needle.text.size != needle.replacement.size)
		needles->uneven |= needle.secret;
	index_needle(needles, &needle);
	needles->items = mem_grow(needles->items, needles->count, sizeof(needle));
	needles->items[needles->count++] = needle;
}

static void add_plain(struct needles *needles, secret_set secret, struct cursor text,
		      struct cursor placeholder)
{
	struct needle needle = { secret };

	buffer_add_cursor(&needle.text, text);
	buffer_add_cursor(&needle.replacement, placeholder);
	add(needles, needle);
}

/* `count` bits from bit number `at` on. */
static uint8_t bits_of(struct cursor bytes, size_t at, size_t count)
{
	unsigned int bits = 0;

	for (; count; count--, at++)
		bits = bits << 1 | (bytes.data[at / 8] >> (7 - at % 8) & 1);
	return (uint8_t)bits;
}

/* Appends the digits that hold nothing but these bytes, and returns the bits that are left over. */
static uint8_t add_digits(struct buffer *out, struct cursor bytes, size_t at)
{
	size_t left;

	for (; (left = bytes.size * 8 - at) >= 6; at += 6)
		buffer_add(out, &base64[bits_of(bytes, at, 6)], 1);
	return (uint8_t)(bits_of(bytes, at, left) << (6 - left));
}

/*
 * Inside base64, where the value's first `shared` bits complete the digit before. The two lengths
 * differ by whole groups of three bytes, so what follows keeps its digits.
 */
static void add_base64(struct needles *needles, secret_set secret, struct cursor value,
		       struct cursor placeholder, size_t shared)
{
	struct needle needle = { secret, .before = { (uint8_t)((1 << shared) - 1),
						     bits_of(value, 0, shared),
						     bits_of(placeholder, 0, shared) } };

	needle.after.mask = 0x3f & ~(0x3f >> (value.size * 8 - shared) % 6);
	needle.after.bits = add_digits(&needle.text, value, shared);
	needle.after.replacement = add_digits(&needle.replacement, placeholder, shared);
	/* Half a digit is no needle. */
	if (needle.text.size)
		add(needles, needle);
	else
		buffer_free(&needle.replacement);
}

/* With a NUL between the bytes, as UTF-16 has ASCII in either byte order. */
static void add_widened(struct buffer *out, struct cursor text)
{
	for (size_t i = 0; i < text.size; i++)
		buffer_add(out, (uint8_t[]){ text.data[i], 0 }, i + 1 < text.size ? 2 : 1);
}

/* Many servers read a header as ISO-8859-1, and answer in UTF-8. */
static void add_from_latin1(struct buffer *out, struct cursor text)
{
	for (uint8_t byte; cursor_u8(&text, &byte);)
		if (byte < 0x80)
			buffer_add(out, &byte, 1);
		else
			buffer_add(out, (uint8_t[]){ 0xc0 | byte >> 6, 0x80 | (byte & 0x3f) }, 2);
}

static void add_charsets(struct needles *needles, secret_set secret, struct cursor value,
			 struct cursor placeholder)
{
	auto_buffer struct buffer recoded = { 0 };
	struct needle wide = { secret };

	add_plain(needles, secret, value, placeholder);
	add_from_latin1(&recoded, value);
	if (recoded.size != value.size)
		add_plain(needles, secret, buffer_view(&recoded), placeholder);
	if (value.size < DERIVED_SIZE_MIN)
		return;
	add_widened(&wide.text, value);
	add_widened(&wide.replacement, placeholder);
	add(needles, wide);
}

/* RFC 7617 2: whether the value is what follows "Basic". If so, appends user:password. */
static bool decode_credentials(struct cursor value, struct buffer *out)
{
	unsigned int bits = 0, count = 0;
	struct cursor text;

	for (uint8_t digit; cursor_u8(&value, &digit) && digit != '=';) {
		const uint8_t *found = memchr(base64, digit, sizeof(base64));

		if (!found)
			return false;
		bits = (bits & 0xff) << 6 | (unsigned int)(found - base64);
		if ((count += 6) >= 8)
			buffer_add(out, &(uint8_t){ (uint8_t)(bits >> (count -= 8)) }, 1);
	}
	text = buffer_view(out);
	return cursor_span(&text, http_is_text).size == out->size &&
	       memchr(buffer_text(out), ':', out->size);
}

/*
 * A value may be more than a token: "Bearer TOKEN", "USER:PASSWORD", or that in base64. A server
 * takes it apart before it complains of it.
 */
static void add_parts(struct needles *needles, secret_set secret, struct cursor value,
		      struct cursor placeholder)
{
	auto_buffer struct buffer decoded = { 0 };
	struct cursor rest = value, scheme = cursor_span(&rest, http_is_token), user;

	if (scheme.size && cursor_accept(&rest, " ") && rest.size >= DERIVED_SIZE_MIN) {
		value = rest;
		add_plain(needles, secret, value, placeholder);
	}
	if (decode_credentials(value, &decoded) && decoded.size >= DERIVED_SIZE_MIN) {
		value = buffer_view(&decoded);
		add_plain(needles, secret, value, placeholder);
	}
	if (!cursor_until(&value, ':', &user))
		return;
	/* Some services take a key for the user, and no password or a fixed one. */
	if (value.size < 2 || cursor_is(value, "x-oauth-basic") || cursor_is(value, "api_token"))
		value = user;
	if (value.size >= DERIVED_SIZE_MIN)
		add_plain(needles, secret, value, placeholder);
}

/* A later value may be of any length. Spaces then make up the placeholder's last group in base64.
 */
static void add_forms(struct needles *needles, secret_set secret, struct cursor value,
		      struct cursor placeholder)
{
	auto_buffer struct buffer padded = { 0 };

	if (value.size < placeholder.size)
		needles->short_values |= secret;
	add_charsets(needles, secret, value, placeholder);
	buffer_add_cursor(&padded, placeholder);
	buffer_add(&padded, "  ", (value.size + 2 * placeholder.size) % 3);
	for (size_t shared = 0; shared < 6; shared += 2)
		add_base64(needles, secret, value, buffer_view(&padded), shared);
}

/* With a replacement of its own length: the placeholder, cut or repeated. */
static void add_key(struct needles *needles, secret_set secret, struct cursor key, size_t least,
		    struct cursor placeholder)
{
	auto_buffer struct buffer alike = { 0 };

	while (alike.size < key.size)
		buffer_add(&alike, placeholder.data, MIN(placeholder.size, key.size - alike.size));
	if (key.size >= least)
		add_forms(needles, secret, key, buffer_view(&alike));
}

static void add_aws_keys(struct needles *needles, secret_set secret, struct cursor value,
			 struct cursor placeholder)
{
	auto_buffer struct buffer hex = { 0 };
	struct aws_keys keys;

	if (!aws_keys_split(value, &keys))
		abort();
	add_key(needles, secret, keys.id, KEY_ID_SIZE_MIN, placeholder);
	add_key(needles, secret, keys.secret, DERIVED_SIZE_MIN, placeholder);
	add_key(needles, secret, keys.token, DERIVED_SIZE_MIN, placeholder);
	/* As S3 quotes a request whose signature it refuses, in CanonicalRequestBytes. */
	for (uint8_t byte; cursor_u8(&keys.token, &byte);)
		buffer_printf(&hex, hex.size ? " %02x" : "%02x", byte);
	add_key(needles, secret, buffer_view(&hex), DERIVED_SIZE_MIN, placeholder);
	/* For a masker's own needle, which is a signature. */
	for (size_t pair = 0; pair <= UINT8_MAX; pair++)
		allow_pair(needles, HEX_DIGITS[pair / 16], HEX_DIGITS[pair % 16]);
}

static void add_value(struct needles *needles, const struct secrets *secrets, size_t number,
		      const char *text)
{
	struct cursor placeholder = cursor_of_text(secrets->items[number].placeholder);
	secret_set secret = (secret_set)1 << number;

	if (secrets->items[number].is_sigv4) {
		add_aws_keys(needles, secret, cursor_of_text(text), placeholder);
		return;
	}
	add_forms(needles, secret, cursor_of_text(text), placeholder);
	add_parts(needles, secret, cursor_of_text(text), placeholder);
}

static void clear(struct needles *needles)
{
	for (size_t i = 0; i < needles->count; i++) {
		buffer_free(&needles->items[i].text);
		buffer_free(&needles->items[i].replacement);
	}
	free(needles->items);
	memset(needles, 0, sizeof(*needles));
}

void needles_renew(struct needles *needles, const struct secrets *secrets)
{
	clear(needles);
	for (size_t i = 0; i < secrets->count; i++) {
		const struct secret *secret = &secrets->items[i];

		for (size_t j = 0; j < secret->earlier.count; j++)
			add_value(needles, secrets, i, secret->earlier.items[j]);
		add_value(needles, secrets, i, secret->value);
	}
}

struct needles *needles_new(const struct secrets *secrets)
{
	struct needles *needles = mem_alloc(sizeof(*needles));

	needles_renew(needles, secrets);
	return needles;
}

void needles_free(struct needles *needles)
{
	clear(needles);
	free(needles);
}

size_t needles_reach(const struct needles *needles, secret_set secrets)
{
	size_t longest = 0;

	for (size_t i = 0; i < needles->count; i++)
		if (needles->items[i].secret & secrets)
			longest = MAX(longest, needles->items[i].text.size);
	/* With a digit at either edge. */
	return (longest + 2) * NEEDLE_WIDENING_MAX;
}
