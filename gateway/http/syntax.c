/*
 * Lines and fields (RFC 9112 2 and 5), in two tempers.
 *
 * Strict is for what the sandbox sends and a server will read. Any slack there is a way to hide one
 * request in another, so only the grammar's plainest form passes.
 *
 * Tolerant is for responses, and for CONNECT, which ends here. It takes bare LFs, folded lines and
 * odd names, but the fields that have a role must still be spelt plainly.
 */
#include "gateway/http/syntax.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/ascii.h"

static const char *const role_names[HTTP_ROLE_COUNT] = {
	[HTTP_CONTENT_LENGTH] = "content-length",
	[HTTP_TRANSFER_ENCODING] = "transfer-encoding",
	[HTTP_HOST] = "host",
	[HTTP_CONNECTION] = "connection",
	[HTTP_UPGRADE] = "upgrade",
};

/* RFC 9110 5.6.2 */
bool http_is_token(uint8_t byte)
{
	return isalnum(byte) || byte == '-' || (byte && strchr("!#$%&'*+.^_`|~", byte));
}

/* RFC 9110 5.5 */
bool http_is_text(uint8_t byte)
{
	return byte >= ' ' ? byte != 0x7f : byte == '\t';
}

/* RFC 9110 5.5: a recipient may keep control characters, other than these. */
static bool is_tolerable(uint8_t byte)
{
	return byte && byte != '\r';
}

/* From the start of `first` to the end of `last`, which lie in the same input. */
static struct cursor spanning(struct cursor first, struct cursor last)
{
	return cursor_of(first.data, (size_t)(last.data - first.data) + last.size);
}

bool http_is_hex(struct cursor text, uint64_t most, uint64_t *value)
{
	bool any = text.size;

	*value = 0;
	for (uint8_t digit; cursor_u8(&text, &digit);) {
		if (!ascii_is_hex(digit) || *value > most >> 4)
			return false;
		*value = *value << 4 | (uint64_t)ascii_hex_value(digit);
	}
	return any && *value <= most;
}

bool http_accept_nocase(struct cursor *from, const char *text)
{
	struct cursor rest = *from, word;

	if (!cursor_take(&rest, strlen(text), &word) || !cursor_is_nocase(word, text))
		return false;
	*from = rest;
	return true;
}

enum http_role http_role_of(struct cursor name)
{
	for (enum http_role role = HTTP_ORDINARY + 1; role < HTTP_ROLE_COUNT; role++)
		if (http_name_is(name, role_names[role]))
			return role;
	return HTTP_ORDINARY;
}

bool http_is_for_proxy(struct cursor name)
{
	return http_accept_nocase(&name, "Proxy-");
}

bool http_elements_next(struct http_elements *from, struct cursor *element)
{
	while (!http_next_element(&from->list, element)) {
		const struct http_field *field;

		if (from->next_field == from->head->field_count)
			return false;
		field = &from->head->fields[from->next_field++];
		if (http_role_of(field->name) == from->role)
			from->list = field->value;
	}
	return true;
}

bool http_next_line(struct cursor *from, struct http_line *line)
{
	if (!cursor_until(from, '\n', &line->text))
		return false;
	line->bytes = cursor_of(line->text.data, line->text.size + 1);
	line->bare = !line->text.size || line->text.data[line->text.size - 1] != '\r';
	if (!line->bare)
		line->text.size--;
	return true;
}

/* RFC 9112 5.1 */
const char *http_read_field(const struct http_line *line, bool tolerant, struct http_field *field)
{
	struct cursor value = line->text, name;
	enum http_role role;

	if (!http_all_are(line->text, tolerant ? is_tolerable : http_is_text))
		return "a header holds a control character";
	if (!cursor_until(&value, ':', &name) || !cursor_trim(name, ascii_is_blank).size)
		return "a header lacks its name or its colon";
	if (!tolerant && !http_all_are(name, http_is_token))
		return "a header's name holds a space or another character that it may not";
	role = http_role_of(cursor_trim(name, ascii_is_blank));
	if (role != HTTP_ORDINARY && !cursor_is_nocase(name, role_names[role]))
		return "a header that frames or routes the message is spelt ambiguously";
	*field = (struct http_field){ name, cursor_trim(value, ascii_is_blank), line->bytes };
	return NULL;
}

/* RFC 9112 5.2 */
static const char *continue_field(struct http_head *head, const struct http_line *line)
{
	struct http_field *field = head->field_count ? &head->fields[head->field_count - 1] : NULL;

	if (!head->tolerant || !field || http_role_of(field->name) != HTTP_ORDINARY ||
	    !http_all_are(line->text, is_tolerable))
		return "a header is folded over several lines";
	field->value = spanning(field->value, cursor_trim(line->text, ascii_is_blank));
	field->line = spanning(field->line, line->bytes);
	return NULL;
}

static const char *add_field(struct http_head *head, const struct http_line *line)
{
	const char *problem;

	if (ascii_is_blank(line->text.data[0]))
		return continue_field(head, line);
	if (head->field_count == HTTP_FIELDS_MAX)
		return "there are more than 256 headers";
	problem = http_read_field(line, head->tolerant, &head->fields[head->field_count]);
	if (!problem)
		head->field_count++;
	return problem;
}

static enum parse ran_out(struct cursor input, struct http_head *head)
{
	if (input.size < HTTP_HEAD_MAX)
		return PARSE_MORE;
	return http_conclude(head, "the headers are longer than 64 KiB");
}

enum parse http_read_start(struct cursor input, struct http_head *head, struct cursor *rest,
			   struct http_line *start)
{
	*rest = cursor_of(input.data, MIN(input.size, HTTP_HEAD_MAX));
	/* RFC 9112 2.2: some peers send an empty line after a body. */
	if (!cursor_accept(rest, "\r\n") && head->tolerant)
		cursor_accept(rest, "\n");
	if (!http_next_line(rest, start))
		return ran_out(input, head);
	head->start_line = start->bytes;
	return PARSE_DONE;
}

enum parse http_read_fields(struct cursor input, struct http_head *head, struct cursor rest)
{
	struct http_line line;

	while (http_next_line(&rest, &line)) {
		if (line.bare && !head->tolerant)
			return http_conclude(head, "a line ends in LF, not CRLF");
		if (!line.text.size) {
			head->bytes = spanning(input, line.bytes);
			return PARSE_DONE;
		}
		if (http_conclude(head, add_field(head, &line)) != PARSE_DONE)
			return PARSE_INVALID;
	}
	return ran_out(input, head);
}

bool http_head_is_ready(struct cursor input, size_t *scanned)
{
	struct cursor rest = input, line;

	if (input.size >= HTTP_HEAD_MAX)
		return true;
	/* The LF before the empty line may be among the last two bytes that were seen. */
	if (!cursor_skip(&rest, *scanned - MIN(*scanned, 2)))
		rest = input;
	while (cursor_until(&rest, '\n', &line))
		if (cursor_accept(&rest, "\n") || cursor_accept(&rest, "\r\n"))
			return true;
	*scanned = input.size;
	return false;
}

/* RFC 9110 7.6.1 */
static void read_options(struct cursor list, struct http_controls *controls)
{
	struct cursor option;

	while (http_next_element(&list, &option)) {
		controls->option_count++;
		controls->close |= cursor_is_nocase(option, "close");
		controls->keep_alive |= cursor_is_nocase(option, "keep-alive");
		controls->upgrade |= cursor_is_nocase(option, "upgrade");
	}
}

void http_read_controls(const struct http_head *head, struct http_controls *controls)
{
	*controls = (struct http_controls){ 0 };
	for (size_t i = 0; i < head->field_count; i++) {
		enum http_role role = http_role_of(head->fields[i].name);

		controls->count[role]++;
		controls->value[role] = head->fields[i].value;
		if (role == HTTP_CONNECTION)
			read_options(head->fields[i].value, controls);
	}
}

/* RFC 9112 9.3 */
bool http_is_last(const struct http_head *head, const struct http_controls *controls)
{
	return controls->close || (!head->minor && !controls->keep_alive);
}

bool http_upgrades_to_websocket(const struct http_controls *controls)
{
	return controls->count[HTTP_UPGRADE] == 1 &&
	       cursor_is_nocase(controls->value[HTTP_UPGRADE], "websocket");
}
