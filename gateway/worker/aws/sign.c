/*
 * The new signature covers the method, the path, the query, Host, the body's type and digest, and
 * AWS's own fields. It leaves out those that outgate may yet change, such as Range.
 */
#include "gateway/worker/aws/sign.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/ascii.h"
#include "base/percent.h"
#include "gateway/http/syntax.h"

static struct aws_hex hex_of(const uint8_t digest[AWS_DIGEST_SIZE])
{
	struct aws_hex hex;

	for (size_t i = 0; i < AWS_DIGEST_SIZE; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", digest[i]);
	return hex;
}

struct aws_hex aws_digest(struct cursor bytes)
{
	uint8_t digest[AWS_DIGEST_SIZE];

	return hex_of(mem_check(SHA256(bytes.data, bytes.size, digest)));
}

/* `key` may be `out`. */
static void hmac(struct cursor key, struct cursor text, uint8_t out[AWS_DIGEST_SIZE])
{
	mem_check(HMAC(EVP_sha256(), key.data, (int)key.size, text.data, text.size, out, NULL));
}

static void start(struct aws_signer *signer, struct cursor secret, const char *scope, time_t now)
{
	const char *region = strchr(scope, '/');
	auto_buffer struct buffer first = { 0 };
	struct cursor key, parts, part;
	struct tm calendar;

	strftime(signer->time, sizeof(signer->time), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &calendar));
	snprintf(signer->scope, sizeof(signer->scope), "%.8s%s/%.*s/aws4_request", signer->time,
		 region, (int)(region - scope), scope);
	buffer_add_text(&first, "AWS4");
	buffer_add_cursor(&first, secret);
	key = buffer_view(&first);
	for (parts = cursor_of_text(signer->scope); cursor_split(&parts, '/', &part);) {
		hmac(key, part, signer->key);
		key = cursor_of(signer->key, sizeof(signer->key));
	}
	explicit_bzero(first.memory, first.size);
}

/* `before` is the lines between the scope and the digest of `text`. */
static void sign(struct aws_signer *signer, const char *kind, const char *before,
		 struct cursor text)
{
	auto_free char *string = mem_printf(AWS_ALGORITHM "%s\n%s\n%s\n%s%s", kind, signer->time,
					    signer->scope, before, aws_digest(text).text);
	uint8_t signature[AWS_DIGEST_SIZE];

	hmac(cursor_of(signer->key, sizeof(signer->key)), cursor_of_text(string), signature);
	signer->last = hex_of(signature);
}

void aws_sign_chunk(struct aws_signer *signer, struct cursor data)
{
	auto_free char *before =
		mem_printf("%s\n%s\n", signer->last.text, aws_digest(cursor_of_text("")).text);

	sign(signer, "-PAYLOAD", before, data);
}

void aws_sign_trailers(struct aws_signer *signer, struct cursor trailers)
{
	auto_free char *before = mem_printf("%s\n", signer->last.text);

	sign(signer, "-TRAILER", before, trailers);
}

/* S3 takes a path as it is. Other services drop dots and empty segments, and escape it again. */
static void add_path(struct buffer *out, struct cursor path, bool s3)
{
	bool is_folder = cursor_ends_with(path, "/");
	size_t root = out->size;
	struct cursor segment;

	if (s3) {
		percent_add_encoded(out, path, "/%");
		return;
	}
	while (cursor_split(&path, '/', &segment)) {
		if (cursor_is(segment, "..")) {
			while (out->size > root && buffer_view(out).data[--out->size] != '/')
				continue;
		} else if (segment.size && !cursor_is(segment, ".")) {
			buffer_add_text(out, "/");
			percent_add_encoded(out, segment, "");
		}
	}
	if (is_folder || out->size == root)
		buffer_add_text(out, "/");
}

/* A name or a value in its one spelling. Servers read a plus as a space. */
static void add_respelt(struct buffer *out, struct cursor text)
{
	auto_free uint8_t *spaced = mem_alloc(text.size + 1), *decoded = mem_alloc(text.size + 1);

	for (size_t i = 0; i < text.size; i++)
		spaced[i] = text.data[i] == '+' ? ' ' : text.data[i];
	percent_add_encoded(out,
			    cursor_of(decoded, percent_decode(cursor_of(spaced, text.size),
							      PERCENT_ONCE, decoded)),
			    "");
}

/* Appends the query that leaves to `sent`, and its canonical form to `canonical`. */
static void add_query(struct cursor query, struct buffer *sent, struct buffer *canonical)
{
	struct strings pairs = { 0 };
	struct cursor value, name;

	for (cursor_accept(&query, "?"); cursor_split(&query, '&', &value);) {
		auto_buffer struct buffer pair = { 0 };
		struct cursor whole = value;

		if (!cursor_split(&value, '=', &name) || aws_claim_is_presigning(name))
			continue;
		buffer_add_text(sent, pairs.count ? "&" : "?");
		buffer_add_cursor(sent, whole);
		/* A space sorts before every byte of a name, as the equals sign would not. */
		add_respelt(&pair, name);
		buffer_add_text(&pair, " ");
		add_respelt(&pair, value);
		strings_add(&pairs, buffer_text(&pair));
	}
	strings_sort(&pairs);
	for (size_t i = 0; i < pairs.count; i++) {
		*strchr(pairs.items[i], ' ') = '=';
		buffer_add_text(canonical, i ? "&" : "");
		buffer_add_text(canonical, pairs.items[i]);
	}
	strings_free(&pairs);
}

static bool is_signed(struct cursor name)
{
	/* Load balancers change the one that is left out. */
	return cursor_is_nocase(name, "host") || cursor_is_nocase(name, "content-type") ||
	       cursor_is_nocase(name, "content-md5") ||
	       (!cursor_is_nocase(name, "x-amzn-trace-id") && http_accept_nocase(&name, "x-amz"));
}

/* "name 0007 value": the number keeps the fields of one name in their order. */
static void note_field(struct strings *noted, const struct http_field *field)
{
	auto_buffer struct buffer text = { 0 };
	auto_free char *name = mem_lower(field->name.data, field->name.size);
	struct cursor value = field->value;

	buffer_printf(&text, "%s %04zu ", name, noted->count);
	while (value.size) {
		buffer_add_cursor(&text, cursor_before(&value, " \t"));
		buffer_add_text(&text, cursor_span(&value, ascii_is_blank).size ? " " : "");
	}
	strings_add(noted, buffer_text(&text));
}

/* Appends a line end, and then a line for each name among the fields that are signed. */
static void add_fields(struct cursor lines, struct buffer *canonical, struct buffer *names)
{
	struct cursor previous = { 0 }, name, number;
	struct strings noted = { 0 };
	struct http_field field;
	struct http_line line;

	while (http_next_line(&lines, &line))
		if (!http_read_field(&line, false, &field) && is_signed(field.name))
			note_field(&noted, &field);
	strings_sort(&noted);
	for (size_t i = 0; i < noted.count; i++, previous = name) {
		struct cursor value = cursor_of_text(noted.items[i]);

		if (!cursor_until(&value, ' ', &name) || !cursor_until(&value, ' ', &number))
			abort();
		if (i && cursor_equal(name, previous)) {
			buffer_add_text(canonical, ",");
		} else {
			buffer_printf(canonical, "\n%.*s:", (int)name.size, name.data);
			buffer_printf(names, "%s%.*s", i ? ";" : "", (int)name.size, name.data);
		}
		buffer_add_cursor(canonical, value);
	}
	strings_free(&noted);
}

/* Appends the fields that leave, all but Authorization. */
static void write_fields(const struct aws_signer *signer, const struct aws_keys *keys,
			 const struct aws_claim *claim, struct cursor lines, struct buffer *out)
{
	bool has_payload = false;
	struct http_field field;
	struct http_line line;

	while (http_next_line(&lines, &line) && !http_read_field(&line, false, &field)) {
		has_payload |= cursor_is_nocase(field.name, "x-amz-content-sha256");
		if (!http_name_is(field.name, "authorization") &&
		    !http_name_is(field.name, "x-amz-date"))
			buffer_add_cursor(out, line.bytes);
	}
	buffer_printf(out, "X-Amz-Date: %s\r\n", signer->time);
	if (claim->s3 && !has_payload)
		buffer_printf(out, "X-Amz-Content-SHA256: %s\r\n", claim->payload);
	if (keys->token.size)
		buffer_printf(out, "X-Amz-Security-Token: %.*s\r\n", (int)keys->token.size,
			      keys->token.data);
}

struct request_line {
	struct cursor method, path, query;
	int minor;
};

/* Not with the framer, whose limit a head may have passed as secrets were put in. */
static struct request_line read_request_line(struct cursor *head)
{
	struct request_line request;
	struct http_line line;

	cursor_span(head, ascii_is_space);
	if (!http_next_line(head, &line) || !cursor_until(&line.text, ' ', &request.method) ||
	    !cursor_until(&line.text, ' ', &request.query))
		abort();
	if (http_accept_nocase(&request.query, "https://") ||
	    http_accept_nocase(&request.query, "http://"))
		cursor_before(&request.query, "/?");
	request.path = cursor_before(&request.query, "?");
	if (!request.path.size)
		request.path = cursor_of_text("/");
	request.minor = !cursor_is(line.text, "HTTP/1.0");
	return request;
}

void aws_sign_head(struct aws_signer *signer, const struct aws_keys *keys,
		   const struct aws_claim *claim, time_t now, struct cursor head,
		   struct buffer *out)
{
	auto_buffer struct buffer canonical = { 0 }, fields = { 0 }, names = { 0 };
	struct request_line request = read_request_line(&head);

	start(signer, keys->secret, claim->scope, now);
	write_fields(signer, keys, claim, head, &fields);

	buffer_printf(out, "%.*s ", (int)request.method.size, request.method.data);
	buffer_add_cursor(out, request.path);
	buffer_printf(&canonical, "%.*s\n", (int)request.method.size, request.method.data);
	add_path(&canonical, request.path, claim->s3);
	buffer_add_text(&canonical, "\n");
	add_query(request.query, out, &canonical);
	add_fields(buffer_view(&fields), &canonical, &names);
	buffer_printf(&canonical, "\n\n%s\n%s", buffer_text(&names), claim->payload);
	sign(signer, "", "", buffer_view(&canonical));

	buffer_printf(out,
		      " HTTP/1.%d\r\n%sAuthorization: " AWS_ALGORITHM
		      " Credential=%.*s/%s, SignedHeaders=%s, Signature=%s\r\n\r\n",
		      request.minor, buffer_text(&fields), (int)keys->id.size, keys->id.data,
		      signer->scope, buffer_text(&names), signer->last.text);
}
