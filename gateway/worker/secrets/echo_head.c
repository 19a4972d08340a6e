/*
 * Decides how a response is checked and framed for the client, and writes its head.
 *
 * A placeholder is as long as its value, so most responses keep their Content-Length and stream.
 * Where a replacement may change the length, a small body is gathered and a large one is chunked.
 * A file that is downloaded, and any range, keep their length even then, for clients that resume.
 */
#include <inttypes.h>

#include "base/ascii.h"
#include "base/memory.h"
#include "gateway/http/syntax.h"
#include "gateway/worker/secrets/echo.h"

/* What is no longer true of a body that was decoded or cut. */
static const char *const digests[] = { "content-md5", "content-digest", "digest",
				       "x-ms-content-crc64" };

/* How the names begin of the charsets that spell ASCII as ASCII does, or as UTF-16 does. */
static const char *const charsets[] = {
	"utf-8",   "utf8",  "utf-16", "us-ascii", "ascii", "iso",     "latin",
	"windows", "cp125", "binary", "koi8",	  "gb",	   "big5",    "euc",
	"shift",   "sjis",  "ks_c",   "tis",	  "mac",   "unknown",
};

/* What becomes of the server's head. */
struct changes {
	bool decoded, reframed;
	struct part part; /* if echo->partial */
};

/* Tolerant reading leaves space around a name, which some clients ignore. */
static bool is_named(const struct http_field *field, const char *text)
{
	struct cursor name = field->name;

	return http_name_is(cursor_span(&name, http_is_token), text);
}

static const struct http_field *find(const struct http_head *head, const char *name)
{
	for (size_t i = 0; i < head->field_count; i++)
		if (is_named(&head->fields[i], name))
			return &head->fields[i];
	return NULL;
}

static bool refuse(struct echo *echo, const char *problem)
{
	echo->problem = problem;
	return false;
}

static bool add_codings(struct echo *echo, const struct http_head *head, const char *name)
{
	bool known = true;

	for (size_t i = 0; i < head->field_count; i++) {
		struct cursor list = head->fields[i].value, coding;

		while (is_named(&head->fields[i], name) && http_next_element(&list, &coding))
			if (http_role_of(head->fields[i].name) != HTTP_TRANSFER_ENCODING ||
			    !cursor_is_nocase(coding, "chunked"))
				known &= decoder_add_coding(&echo->decoder, coding);
	}
	return known;
}

static bool plan_decoding(struct echo *echo, const struct http_response *response,
			  struct changes *changes)
{
	const struct http_head *head = &response->head;
	bool known = add_codings(echo, head, "content-encoding");

	changes->decoded = echo->decoder.count;
	/* RFC 3229 10.4.1: 226 is a delta, in a coding of its own. */
	known &= add_codings(echo, head, "transfer-encoding") && response->status != 226;
	if (!known && !http_body_is_done(&echo->body))
		return refuse(echo,
			      "the response is in a coding that cannot be checked for secrets");
	return true;
}

static bool plan_range(struct echo *echo, const struct http_response *response,
		       struct changes *changes)
{
	const struct http_field *field = find(&response->head, "content-range");
	struct part sent;

	if (response->status != 206 && (response->status != 200 || !field))
		return true;
	if (field && !range_is_in_bytes(field->value))
		return true;
	if (!field || !range_parse_part(field->value, &sent))
		return refuse(echo, "the response is in parts that cannot be checked for secrets");
	if (sent.size == sent.total && (response->status == 200 || echo->range.kind == RANGE_NONE))
		return true;
	if (changes->decoded)
		return refuse(echo,
			      "a part of a compressed response cannot be checked for secrets");
	if (echo->range.kind == RANGE_NONE ||
	    !range_narrow(echo->range, sent, echo->margin, &changes->part))
		return refuse(echo, "the response is a part that may cut through a secret");
	echo->partial = true;
	echo->expected = sent.size;
	echo->skip = changes->part.first - sent.first;
	echo->pass = changes->part.size;
	return true;
}

/* Consumes all up to the end of `word`, if that is there in any case. */
static bool skip_past(struct cursor *text, const char *word)
{
	while (!http_accept_nocase(text, word))
		if (!cursor_skip(text, 1))
			return false;
	return true;
}

static bool mentions(struct cursor text, const char *word)
{
	return skip_past(&text, word);
}

/* Some servers answer in whichever charset Accept names, and no needle is in EBCDIC or UTF-32. */
static bool check_charset(struct echo *echo, const struct http_head *head)
{
	const struct http_field *type = find(head, "content-type");
	struct cursor name = type ? type->value : cursor_of_text("");

	if (http_body_is_done(&echo->body) || !skip_past(&name, "charset="))
		return true;
	cursor_span(&name, ascii_is_blank);
	if (!cursor_accept(&name, "\""))
		cursor_accept(&name, "'");
	for (size_t i = 0; i < ARRAY_SIZE(charsets); i++)
		if (!name.size || http_accept_nocase(&name, charsets[i]))
			return true;
	return refuse(echo, "the response is in a charset that cannot be checked for secrets");
}

/* A message says for itself whether it is compressed, so a coding that is not known can wait. */
static bool plan_messages(struct echo *echo, const struct http_head *head)
{
	const struct http_field *type = find(head, "content-type");
	const struct http_field *coding = find(head, "grpc-encoding");
	struct cursor name = type ? type->value : cursor_of_text("");
	bool enveloped = (http_accept_nocase(&name, "application/grpc") &&
			  !http_accept_nocase(&name, "-web-text")) ||
			 http_accept_nocase(&name, "application/connect+");

	if (!coding)
		coding = find(head, "connect-content-encoding");
	if (http_body_is_done(&echo->body))
		return true;
	if (!enveloped || echo->partial)
		return !coding || cursor_is_nocase(coding->value, "identity") ||
		       refuse(echo,
			      "a gRPC message is in a coding that cannot be checked for secrets");
	echo->grpc = mem_alloc(sizeof(*echo->grpc));
	if (coding && !decoder_add_coding(&echo->grpc->decoder, coding->value))
		decoder_free(&echo->grpc->decoder);
	return true;
}

/* A file, as against a page that the server wrote for this request and may have escaped. */
static bool is_download(const struct http_response *response)
{
	const struct http_field *type = find(&response->head, "content-type");
	const struct http_field *ranges = find(&response->head, "accept-ranges");

	if (response->status != 200)
		return false;
	if (ranges && range_is_in_bytes(ranges->value))
		return true;
	return type && !mentions(type->value, "text/") && !mentions(type->value, "json") &&
	       !mentions(type->value, "xml");
}

/* S3 gives each object both validators, and neither to what it writes for a request. */
static bool is_object(const struct http_response *response)
{
	const struct http_field *tag = find(&response->head, "etag");

	return (response->status == 200 || response->status == 206) && tag &&
	       !mentions(tag->value, "W/\"") && find(&response->head, "last-modified") &&
	       response->head.framing == HTTP_SIZED;
}

static enum echo_framing choose_framing(const struct echo *echo,
					const struct http_response *response)
{
	const struct http_head *head = &response->head;
	const struct needles *needles = echo->masker.needles;
	secret_set secrets = echo->masker.secrets;
	bool sized = head->framing == HTTP_SIZED && !echo->decoder.count && !echo->grpc;

	if (echo->partial || http_body_is_done(&echo->body) ||
	    (sized && !(needles->uneven & secrets)))
		return ECHO_SAME_LENGTH;
	if (sized && head->length <= ECHO_GATHER_MAX)
		return ECHO_GATHERED;
	if (sized && !(needles->short_values & secrets) && is_download(response))
		return ECHO_SAME_LENGTH;
	return echo->old_client || !head->minor || echo->until_close ? ECHO_UNTIL_CLOSE
								     : ECHO_CHUNKED;
}

static bool is_dropped(const struct echo *echo, const struct changes *changes,
		       const struct http_field *field)
{
	enum http_role role = http_role_of(field->name);

	if (role == HTTP_CONTENT_LENGTH || role == HTTP_TRANSFER_ENCODING)
		return changes->reframed;
	if (role == HTTP_CONNECTION || is_named(field, "keep-alive"))
		return echo->framing == ECHO_UNTIL_CLOSE;
	if (is_named(field, "content-range"))
		return echo->partial;
	if (is_named(field, "content-encoding") || is_named(field, "accept-ranges") ||
	    is_named(field, "repr-digest"))
		return changes->decoded;
	if (mentions(field->name, "x-amz-checksum-"))
		return changes->decoded || echo->partial;
	/* The digest of a margin that ends inside a secret would also spell that out. */
	for (size_t i = 0; i < ARRAY_SIZE(digests); i++)
		if (is_named(field, digests[i]))
			return changes->decoded || echo->partial;
	return false;
}

/* The status and the length are numbers that we have read, which a short secret must not break. */
static void write_lines(const struct echo *echo, const struct http_response *response,
			const struct changes *changes, struct buffer *out)
{
	const struct http_head *head = &response->head;
	const struct masker masker = { echo->masker.needles, echo->masker.secrets,
				       .own = echo->masker.own };
	struct cursor reason = head->start_line, code;

	cursor_accept(&reason, "HTTP/1.");
	if (!cursor_skip(&reason, 1) || !cursor_span(&reason, ascii_is_blank).size ||
	    !cursor_take(&reason, 3, &code))
		abort();
	buffer_printf(out, "HTTP/1.%u ", head->minor);
	if (echo->partial) {
		buffer_add_text(out, echo->pass ? "206 Partial Content\r\n"
						: "416 Range Not Satisfiable\r\n");
	} else {
		buffer_add_cursor(out, code);
		masker_apply(&masker, reason, out);
	}
	for (size_t i = 0; i < head->field_count; i++) {
		const struct http_field *field = &head->fields[i];

		if (is_dropped(echo, changes, field))
			continue;
		if (head->length && http_role_of(field->name) == HTTP_CONTENT_LENGTH)
			buffer_add_cursor(out, field->line);
		else
			masker_apply(&masker, field->line, out);
	}
}

static void write_head(struct echo *echo, const struct http_response *response,
		       const struct changes *changes, struct buffer *out)
{
	if (echo->framing == ECHO_GATHERED) {
		write_lines(echo, response, changes, &echo->head);
		return;
	}
	write_lines(echo, response, changes, out);
	if (echo->partial) {
		buffer_add_text(out, "Content-Range: ");
		range_add_part(out, changes->part);
		buffer_printf(out, "\r\nContent-Length: %" PRIu64 "\r\n", echo->pass);
	}
	if (echo->framing == ECHO_CHUNKED)
		buffer_add_text(out, "Transfer-Encoding: chunked\r\n");
	if (echo->framing == ECHO_UNTIL_CLOSE)
		buffer_add_text(out, "Connection: close\r\n");
	buffer_add_text(out, "\r\n");
}

static bool plan_switch(struct echo *echo, const struct http_response *response)
{
	if (!response->websocket || find(&response->head, "sec-websocket-extensions"))
		return refuse(echo, "the server switched to what cannot be checked for secrets");
	echo->framing = ECHO_WEBSOCKET;
	return true;
}

static bool plan_body(struct echo *echo, const struct http_response *response, bool to_head,
		      struct changes *changes)
{
	http_body_start(&echo->body, &response->head);
	echo->until_close = response->head.framing == HTTP_UNTIL_CLOSE;
	echo->verbatim = echo->asks_for_object && is_object(response);
	if (echo->verbatim)
		return true;
	if (!plan_decoding(echo, response, changes) || !plan_range(echo, response, changes) ||
	    !check_charset(echo, &response->head) || !plan_messages(echo, &response->head))
		return false;
	echo->framing = choose_framing(echo, response);
	echo->masker.keep_length = echo->framing == ECHO_SAME_LENGTH || echo->grpc;
	/* RFC 9110 8.6: HEAD and 304 tell the length that GET would have, or none. */
	changes->reframed = echo->framing != ECHO_SAME_LENGTH || echo->partial ||
			    (changes->decoded && (to_head || response->status == 304));
	if (to_head)
		echo->expected = 0;
	return true;
}

bool echo_head(struct echo *echo, const struct http_response *response, bool to_head,
	       struct buffer *out)
{
	struct changes changes = { 0 };

	if (response->status == 101 && !plan_switch(echo, response))
		return false;
	if (response->status >= 200 && !plan_body(echo, response, to_head, &changes))
		return false;
	write_head(echo, response, &changes, out);
	return true;
}
