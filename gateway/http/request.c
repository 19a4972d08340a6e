/*
 * Request heads. The sandbox writes them and a server reads them after us, so one that passes must
 * have the same method, target, host and end for every reader. Each step returns NULL, or the
 * phrase that the 400 will show.
 *
 * A valid spelling that some readers get wrong is taken, and forwarded_head.c sends the plain one.
 */
#include "gateway/http/request.h"

#include <ctype.h>
#include <sys/param.h>

#include "gateway/http/syntax.h"

/* Beyond RFC 3986, since clients send brackets, braces and UTF-8 as they were typed. */
static bool is_target(uint8_t byte)
{
	return byte > ' ' && byte != 0x7f;
}

static const char *read_authority(struct cursor *target, struct http_request *request)
{
	request->authority = cursor_before(target, "/?");
	if (!request->authority.size)
		return "the target names no host";
	/* RFC 9110 4.2.4 */
	if (memchr(request->authority.data, '@', request->authority.size))
		return "the target holds a user name";
	return NULL;
}

/* RFC 9112 3.2.3 */
static const char *read_tunnel_target(struct cursor target, struct http_request *request)
{
	const char *problem = read_authority(&target, request);

	request->form = HTTP_AUTHORITY_FORM;
	request->head.tolerant = true;
	return !problem && target.size ? "the target of CONNECT is not HOST:PORT" : problem;
}

/* RFC 9112 3.2 */
static const char *read_target(struct cursor target, struct http_request *request)
{
	const char *problem = NULL;

	if (memchr(target.data, '#', target.size))
		return "the target holds a fragment";
	if (cursor_is(request->method, "CONNECT"))
		return read_tunnel_target(target, request);
	if (cursor_is_nocase(request->method, "CONNECT"))
		return "CONNECT is not in capitals";

	request->https = http_accept_nocase(&target, "https://");
	if (request->https || http_accept_nocase(&target, "http://")) {
		request->form = HTTP_ABSOLUTE_FORM;
		problem = read_authority(&target, request);
	} else if (target.data[0] != '/' &&
		   !(cursor_is(target, "*") && cursor_is(request->method, "OPTIONS"))) {
		return "the target is neither a path nor an http or https URL";
	}
	request->path = cursor_before(&target, "?");
	request->query = target;
	/* RFC 9112 3.2.1 and 3.2.4 */
	if (!request->path.size)
		request->path = cursor_of_text(
			cursor_is(request->method, "OPTIONS") && !target.size ? "*" : "/");
	return problem;
}

/* RFC 9110 2.5: a later minor version is read as the latest that we know. */
static const char *read_version(struct cursor version, struct http_head *head)
{
	uint8_t minor;

	if (!cursor_accept(&version, "1.") || !cursor_u8(&version, &minor) || !isdigit(minor) ||
	    version.size)
		return "the version is not HTTP/1.x";
	head->minor = minor != '0';
	return NULL;
}

/* RFC 9112 3 */
static const char *read_request_line(const struct http_line *line, struct http_request *request)
{
	struct cursor rest = line->text, target;
	const char *problem;

	request->method = cursor_span(&rest, http_is_token);
	if (!request->method.size || !cursor_accept(&rest, " "))
		return "the first line is not METHOD TARGET HTTP/1.1";
	if (request->method.size > HTTP_METHOD_MAX)
		return "the method is longer than 32 bytes";
	target = cursor_span(&rest, is_target);
	if (!target.size || !cursor_accept(&rest, " HTTP/"))
		return "the first line is not METHOD TARGET HTTP/1.1";

	problem = read_version(rest, &request->head);
	if (!problem)
		problem = read_target(target, request);
	if (!problem && line->bare && !request->head.tolerant)
		return "a line ends in LF, not CRLF";
	return problem;
}

/* RFC 9110 8.6 */
static const char *read_length(struct cursor value, struct http_head *head)
{
	if (!cursor_is_decimal(value, INT64_MAX, &head->length))
		return "Content-Length is not a plain number";
	return NULL;
}

/* RFC 9112 7.2 */
static bool is_compression(struct cursor coding)
{
	if (cursor_is_nocase(coding, "deflate"))
		return true;
	http_accept_nocase(&coding, "x-");
	return cursor_is_nocase(coding, "gzip") || cursor_is_nocase(coding, "compress");
}

/*
 * RFC 9112 6.1: chunked comes once, and last. Any coding before it is the server's to undo. Returns
 * how many codings there are, or 0 if the list is not of that form.
 */
static size_t count_codings(const struct http_head *head)
{
	struct http_elements codings = { head, HTTP_TRANSFER_ENCODING };
	struct cursor coding;
	bool chunked = false;
	size_t count = 0;

	for (; http_elements_next(&codings, &coding); count++) {
		if (chunked)
			return 0;
		chunked = cursor_is_nocase(coding, "chunked");
		if (!chunked && !is_compression(coding))
			return 0;
	}
	return chunked ? count : 0;
}

bool http_is_compressed(const struct http_head *head)
{
	return count_codings(head) > 1;
}

/* RFC 9112 6.1 and 6.3 */
static const char *read_framing(const struct http_controls *controls, struct http_head *head)
{
	size_t lengths = controls->count[HTTP_CONTENT_LENGTH];
	size_t codings = controls->count[HTTP_TRANSFER_ENCODING];

	if (lengths > 1)
		return "there is more than one Content-Length";
	if (!codings)
		return lengths ? read_length(controls->value[HTTP_CONTENT_LENGTH], head) : NULL;
	if (lengths)
		return "there is both a Content-Length and a Transfer-Encoding";
	if (!head->minor)
		return "HTTP/1.0 has no Transfer-Encoding";
	if (!count_codings(head))
		return "Transfer-Encoding is not chunked, alone or after a compression";
	head->framing = HTTP_CHUNKED;
	return NULL;
}

/* RFC 9112 3.2. Tunnel helpers leave Host out, whatever version they name. */
static const char *read_host(const struct http_controls *controls, struct http_request *request)
{
	request->has_host = controls->count[HTTP_HOST];
	request->host = controls->value[HTTP_HOST];
	if (controls->count[HTTP_HOST] > 1)
		return "there is more than one Host";
	if (!request->has_host && request->head.minor && request->form != HTTP_AUTHORITY_FORM)
		return "there is no Host";
	return NULL;
}

static const char *read_meaning(struct http_request *request)
{
	struct http_head *head = &request->head;
	struct http_controls controls;
	const char *problem;
	bool has_body, compressed;

	http_read_controls(head, &controls);
	if (controls.option_count > HTTP_OPTIONS_MAX)
		return "Connection has more than 64 options";
	problem = read_framing(&controls, head);
	if (problem)
		return problem;
	has_body = head->framing != HTTP_SIZED || head->length;
	/* RFC 9110 9.3.6 */
	if (has_body && request->form == HTTP_AUTHORITY_FORM)
		return "CONNECT has a body";

	compressed = head->framing == HTTP_CHUNKED && http_is_compressed(head);
	head->last = http_is_last(head, &controls) || compressed;
	request->upgrade = controls.count[HTTP_UPGRADE];
	request->just_closes = controls.close && controls.option_count == 1 && head->minor &&
			       !compressed && !request->upgrade;
	/* RFC 6455 4.1 */
	request->websocket = http_upgrades_to_websocket(&controls) && controls.upgrade &&
			     cursor_is(request->method, "GET") && head->minor && !has_body;
	return read_host(&controls, request);
}

enum parse http_parse_request(struct cursor input, struct http_request *request)
{
	struct http_head *head = &request->head;
	struct http_line start;
	struct cursor rest;
	enum parse result;

	memset(request, 0, offsetof(struct http_request, head.fields));
	result = http_read_start(input, head, &rest, &start);
	if (result == PARSE_DONE)
		result = http_conclude(head, read_request_line(&start, request));
	if (result == PARSE_DONE)
		result = http_read_fields(input, head, rest);
	if (result == PARSE_DONE)
		result = http_conclude(head, read_meaning(request));
	return result;
}

void http_parse_request_again(struct cursor input, struct http_request *request)
{
	if (http_parse_request(input, request) != PARSE_DONE)
		abort();
}

bool http_parse_request_line(struct cursor input, struct http_request *request)
{
	/* Only a sound head tells its host. An unsound authority may hold a password. */
	if (http_parse_request(input, request) != PARSE_DONE) {
		request->has_host = false;
		request->form = HTTP_ORIGIN_FORM;
	}
	return request->path.size;
}

/* RFC 3986 3.2.3 */
bool http_parse_authority(struct cursor authority, uint16_t usual_port, struct destination *to)
{
	if (authority.size && authority.data[authority.size - 1] == ':') {
		authority.size--;
		return destination_parse(authority, 0, to) && !to->port &&
		       destination_parse(authority, usual_port, to);
	}
	return destination_parse(authority, usual_port, to);
}

static bool names_host(struct cursor authority, const struct destination *to)
{
	struct destination named;

	return http_parse_authority(authority, 0, &named) && destination_same_host(&named, to);
}

const struct cursor *http_other_host(const struct http_request *request,
				     const struct destination *to)
{
	if (request->has_host && !names_host(request->host, to))
		return &request->host;
	if (request->form != HTTP_ORIGIN_FORM && !names_host(request->authority, to))
		return &request->authority;
	return NULL;
}

/* RFC 9110 9.2.1. A body is not kept, and an override may name any method. */
bool http_is_repeatable(const struct http_request *request)
{
	auto_overrides struct overrides overrides = { 0 };
	const struct http_head *head = &request->head;

	if (!cursor_is(request->method, "GET") && !cursor_is(request->method, "HEAD") &&
	    !cursor_is(request->method, "OPTIONS"))
		return false;
	http_read_overrides(request, &overrides);
	return !overrides.methods.count && head->framing == HTTP_SIZED && !head->length &&
	       !request->upgrade && !http_authenticates_connection(head->bytes);
}

/* RFC 4559 6 */
bool http_authenticates_connection(struct cursor head)
{
	struct cursor line, scheme;

	while (cursor_until(&head, '\n', &line)) {
		http_accept_nocase(&line, "Proxy-");
		if (!http_accept_nocase(&line, "Authorization:"))
			continue;
		while (http_next_element(&line, &scheme))
			if (http_accept_nocase(&scheme, "NTLM") ||
			    http_accept_nocase(&scheme, "Negotiate") ||
			    http_accept_nocase(&scheme, "Kerberos"))
				return true;
	}
	return false;
}

/* Every registered method is made of these. Other protocols' openings mostly are not. */
static bool is_usual_in_method(uint8_t byte)
{
	return (byte >= 'A' && byte <= 'Z') || byte == '-' || byte == '_';
}

/* Consumes `text`. Bytes that end partway through it are PARSE_MORE. */
static enum parse expect(struct cursor *from, const char *text)
{
	uint8_t byte;

	for (; *text; text++) {
		if (!cursor_u8(from, &byte))
			return PARSE_MORE;
		if (byte != (uint8_t)*text)
			return PARSE_INVALID;
	}
	return PARSE_DONE;
}

static enum parse sniff_line(struct cursor line, bool (*is_in_method)(uint8_t byte))
{
	struct cursor method = cursor_span(&line, is_in_method);
	enum parse result;

	if (method.size > HTTP_METHOD_MAX || (!method.size && line.size))
		return PARSE_INVALID;
	result = expect(&line, " ");
	if (result != PARSE_DONE)
		return result;
	if (!cursor_span(&line, is_target).size && line.size)
		return PARSE_INVALID;
	return expect(&line, " HTTP/1.");
}

enum parse http_sniff(struct cursor input)
{
	struct cursor line = cursor_of(input.data, MIN(input.size, HTTP_SNIFF_MAX));
	enum parse result;

	if (cursor_is(line, "\r"))
		return PARSE_MORE;
	cursor_accept(&line, "\r\n");
	result = sniff_line(line, is_usual_in_method);
	/* Any token is a method (RFC 9110 9.1), but an unusual one is not waited for. */
	if (result == PARSE_INVALID && sniff_line(line, http_is_token) == PARSE_DONE)
		return PARSE_DONE;
	return result == PARSE_MORE && input.size >= HTTP_SNIFF_MAX ? PARSE_DONE : result;
}

/* Not inlined, since its array is cleared on entry and few requests need it. */
__attribute__((noinline)) static void read_override_fields(const struct http_request *request,
							   struct overrides *overrides)
{
	const struct judged_request sent = { request->method, request->path };
	const struct http_head *head = &request->head;
	struct override_field given[HTTP_FIELDS_MAX];

	for (size_t i = 0; i < head->field_count; i++)
		given[i] = (struct override_field){ head->fields[i].name, head->fields[i].value };
	overrides_read_fields(overrides, &sent, given, head->field_count);
}

void http_read_overrides(const struct http_request *request, struct overrides *overrides)
{
	bool any = false;

	for (size_t i = 0; i < request->head.field_count; i++)
		any |= overrides_is_field(request->head.fields[i].name);
	if (any)
		read_override_fields(request, overrides);
	overrides_read_query(overrides, request->method, request->query);
}
