#include "gateway/http/forwarded_head.h"

#include <inttypes.h>

#include "gateway/http/request.h"

void forward_mark_named(const struct http_head *head, bool *named)
{
	struct http_elements options = { head, HTTP_CONNECTION };
	struct cursor option;

	while (http_elements_next(&options, &option))
		for (size_t i = 0; i < head->field_count; i++)
			named[i] |= head->fields[i].name.size == option.size &&
				    strncasecmp((const char *)head->fields[i].name.data,
						(const char *)option.data, option.size) == 0;
}

/* RFC 7540 3.2.1: it stays or goes with an upgrade to h2c, which is invalid without it. */
static bool is_h2c_settings(struct cursor name)
{
	return cursor_is_nocase(name, "HTTP2-Settings");
}

/* RFC 9110 7.6.1. Connection cannot remove a field that has a role: the head was judged with it. */
static void mark_hop_by_hop(const struct http_head *head, bool *dropped)
{
	forward_mark_named(head, dropped);
	for (size_t i = 0; i < head->field_count; i++) {
		struct cursor name = head->fields[i].name;

		if (http_role_of(name) != HTTP_ORDINARY || is_h2c_settings(name))
			dropped[i] = false;
		else if (cursor_is_nocase(name, "Keep-Alive") || http_is_for_proxy(name))
			dropped[i] = true;
	}
}

/* Some servers read a leading zero as octal, and some know Transfer-Encoding in one form only. */
static bool needs_respelling(const struct http_head *head, const struct http_controls *controls)
{
	struct cursor length = controls->value[HTTP_CONTENT_LENGTH];

	if (head->framing != HTTP_CHUNKED)
		return length.size > 1 && length.data[0] == '0';
	return controls->count[HTTP_TRANSFER_ENCODING] > 1 ||
	       !cursor_is_nocase(controls->value[HTTP_TRANSFER_ENCODING], "chunked");
}

static bool writes_connection(const struct forward *forward)
{
	return forward->for_proxy || forward->drop_upgrade || forward->compressed;
}

static bool is_replaced(const struct forward *forward, struct cursor name)
{
	switch (http_role_of(name)) {
	case HTTP_CONTENT_LENGTH:
	case HTTP_TRANSFER_ENCODING:
		return forward->respell;
	case HTTP_CONNECTION:
		return writes_connection(forward) || forward->drop_close;
	case HTTP_UPGRADE:
		return forward->drop_upgrade;
	default:
		return forward->drop_upgrade && is_h2c_settings(name);
	}
}

void forward_plan(struct forward *forward, const struct http_request *request, bool for_proxy,
		  bool drop_upgrade, bool drop_close)
{
	const struct http_head *head = &request->head;

	*forward = (struct forward){ request, .for_proxy = for_proxy, .drop_upgrade = drop_upgrade,
				     .drop_close = drop_close };
	http_read_controls(head, &forward->controls);
	forward->respell = needs_respelling(head, &forward->controls);
	forward->compressed = forward->respell && http_is_compressed(head);
	if (!forward->respell && !writes_connection(forward) && !forward->drop_close)
		return;
	/* A field that Connection names would otherwise outlive it. */
	if (writes_connection(forward))
		mark_hop_by_hop(head, forward->dropped);
	for (size_t i = 0; i < head->field_count; i++)
		forward->dropped[i] |= is_replaced(forward, head->fields[i].name);
}

/* RFC 9112 3.2.2. Without Host a shared server would choose the site, so it is told which. */
static void write_host(const struct http_request *request, const struct destination *to,
		       struct buffer *out)
{
	if (request->authority.size)
		buffer_printf(out, "Host: %.*s\r\n", (int)request->authority.size,
			      (const char *)request->authority.data);
	else if (to->name.size)
		buffer_printf(out, "Host: %s\r\n",
			      to->port == 80 || to->port == 443 ? to->name.text
								: destination_format(to).text);
}

void forward_write_start(const struct forward *forward, const struct destination *to,
			 struct buffer *out)
{
	const struct http_request *request = forward->request;
	struct cursor line = request->head.start_line;

	/* RFC 9112 3.2.1 and 3.2.4. Some servers read OPTIONS of a URL without a path as "/". */
	if (forward->for_proxy || cursor_is(request->path, "*")) {
		buffer_add_cursor(out, request->method);
		buffer_add_text(out, " ");
		buffer_add_cursor(out, request->path);
		buffer_add_cursor(out, request->query);
	} else {
		buffer_add(out, line.data, line.size - strlen(" HTTP/1.x\r\n"));
	}
	buffer_add_text(out, request->head.minor ? " HTTP/1.1\r\n" : " HTTP/1.0\r\n");
	if (!request->has_host)
		write_host(request, to, out);
}

static void write_framing(const struct http_head *head, struct buffer *out)
{
	struct http_elements codings = { head, HTTP_TRANSFER_ENCODING };
	const char *before = "Transfer-Encoding: ";

	if (head->framing != HTTP_CHUNKED)
		buffer_printf(out, "Content-Length: %" PRIu64, head->length);
	for (struct cursor coding; http_elements_next(&codings, &coding); before = ", ") {
		buffer_add_text(out, before);
		buffer_add_cursor(out, coding);
	}
	buffer_add_text(out, "\r\n");
}

/*
 * The server's connection ends or is upgraded together with the client's. It also ends after a
 * coding besides chunked, since a server that ignores such a list would take the body for a
 * request.
 */
static void write_connection(const struct forward *forward, struct buffer *out)
{
	const struct http_request *request = forward->request;
	bool close = forward->controls.close || forward->compressed, settings = false;

	if (request->upgrade && forward->controls.upgrade && !forward->drop_upgrade) {
		for (size_t i = 0; i < request->head.field_count; i++)
			settings |= is_h2c_settings(request->head.fields[i].name);
		buffer_printf(out, "Connection: Upgrade%s%s\r\n",
			      settings ? ", HTTP2-Settings" : "", close ? ", close" : "");
	} else if (close) {
		buffer_add_text(out, "Connection: close\r\n");
	}
}

void forward_write_last_response(const struct http_head *head, struct buffer *out)
{
	buffer_add_cursor(out, head->start_line);
	for (size_t i = 0; i < head->field_count; i++)
		if (http_role_of(head->fields[i].name) != HTTP_CONNECTION &&
		    !cursor_is_nocase(head->fields[i].name, "Keep-Alive"))
			buffer_add_cursor(out, head->fields[i].line);
	buffer_add_text(out, "Connection: close\r\n\r\n");
}

void forward_write_end(const struct forward *forward, struct buffer *out)
{
	if (forward->respell)
		write_framing(&forward->request->head, out);
	if (writes_connection(forward))
		write_connection(forward, out);
	buffer_add_text(out, "\r\n");
}
