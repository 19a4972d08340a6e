/* From HTTP/1.1 to HTTP/2's fields. In a list, each name and each value ends with a NUL. */
#include <ctype.h>

#include "gateway/http/forwarded_head.h"
#include "gateway/http/http2.h"
#include "gateway/http/request.h"

/* RFC 9113 8.2.1. Only a tolerant head has such bytes in a value, as where a line was folded. */
static void add_field(struct buffer *list, struct cursor name, struct cursor value)
{
	uint8_t *to = buffer_reserve(list, name.size + value.size + 2);

	for (size_t i = 0; i < name.size; i++)
		*to++ = (uint8_t)tolower(name.data[i]);
	*to++ = '\0';
	for (size_t i = 0; i < value.size; i++)
		*to++ = http_is_text(value.data[i]) ? value.data[i] : ' ';
	*to = '\0';
	list->size += name.size + value.size + 2;
}

static void add_named(struct buffer *list, const char *name, struct cursor value)
{
	add_field(list, cursor_of_text(name), value);
}

/* RFC 9113 8.2.2. The fields that have a role are the caller's to write. */
static bool is_carried(struct cursor name)
{
	return http_all_are(name, http_is_token) && http_role_of(name) == HTTP_ORDINARY &&
	       !cursor_is_nocase(name, "te") && !cursor_is_nocase(name, "keep-alive") &&
	       !cursor_is_nocase(name, "proxy-connection");
}

static void add_fields(const struct http_head *head, struct buffer *list)
{
	bool dropped[HTTP_FIELDS_MAX] = { 0 };

	forward_mark_named(head, dropped);
	for (size_t i = 0; i < head->field_count; i++)
		if (!dropped[i] && is_carried(head->fields[i].name))
			add_field(list, head->fields[i].name, head->fields[i].value);
}

static bool lists(const struct http_head *head, const char *name, const char *wanted)
{
	for (size_t i = 0; i < head->field_count; i++) {
		struct cursor list = head->fields[i].value, element;

		while (cursor_is_nocase(head->fields[i].name, name) &&
		       http_next_element(&list, &element))
			if (http_accept_nocase(&element, wanted))
				return true;
	}
	return false;
}

/* A response may repeat its length, which HTTP/2 takes once. */
static void add_length(const struct http_controls *controls, struct buffer *list)
{
	struct cursor lengths = controls->value[HTTP_CONTENT_LENGTH], length;

	if (http_next_element(&lengths, &length))
		add_named(list, "content-length", length);
}

/* RFC 9113 8.3.1 */
void http2_list_request(const struct http_request *request, struct buffer *list)
{
	auto_buffer struct buffer target = { 0 };
	struct http_controls controls;

	http_read_controls(&request->head, &controls);
	buffer_add_cursor(&target, request->path);
	buffer_add_cursor(&target, request->query);
	add_named(list, ":method", request->method);
	add_named(list, ":scheme", cursor_of_text("https"));
	add_named(list, ":authority", request->authority.size ? request->authority : request->host);
	add_named(list, ":path", buffer_view(&target));
	add_fields(&request->head, list);
	add_length(&controls, list);
	if (lists(&request->head, "te", "trailers"))
		add_named(list, "te", cursor_of_text("trailers"));
}

bool http2_list_response(const struct http_response *response, struct buffer *list)
{
	struct http_controls controls;
	char status[16];

	http_read_controls(&response->head, &controls);
	if (response->status == 101 || controls.count[HTTP_TRANSFER_ENCODING] > 1 ||
	    (controls.count[HTTP_TRANSFER_ENCODING] &&
	     !cursor_is_nocase(controls.value[HTTP_TRANSFER_ENCODING], "chunked")))
		return false;
	snprintf(status, sizeof(status), "%u", response->status);
	add_named(list, ":status", cursor_of_text(status));
	add_fields(&response->head, list);
	/* RFC 9110 8.6. A head with gRPC's status stands for the trailers, which have no length. */
	if (response->status >= 200 && response->status != 204 &&
	    !lists(&response->head, "grpc-status", ""))
		add_length(&controls, list);
	return true;
}

void http2_list_trailers(struct cursor lines, struct buffer *list)
{
	struct http_field field;
	struct http_line line;

	while (http_next_line(&lines, &line))
		if (!http_read_field(&line, true, &field) && is_carried(field.name))
			add_field(list, field.name, field.value);
}

bool http2_next_field(struct cursor *list, struct cursor *name, struct cursor *value)
{
	return cursor_until(list, '\0', name) && cursor_until(list, '\0', value);
}

/* HTTP/1.0 takes no chunks. */
bool http2_cannot_carry(const struct http_request *request)
{
	const struct http_head *head = &request->head;

	return request->websocket || !head->minor ||
	       (head->framing == HTTP_CHUNKED && http_is_compressed(head)) ||
	       http_authenticates_connection(head->bytes);
}
