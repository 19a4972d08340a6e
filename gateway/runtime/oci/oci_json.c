/* A wide number travels as a string of its digits after a NUL, which no input may hold. */
#include "gateway/runtime/oci/oci_json.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/memory.h"

#define NUL "\\u0000"
#define NARROW_DIGITS 18

static bool is_number_byte(uint8_t byte)
{
	return isdigit(byte) || (byte && strchr("+-.eE", byte));
}

/* Consumes one string, one number or one other byte. */
static struct cursor next_token(struct cursor *text)
{
	struct cursor token = *text;
	uint8_t byte;

	if (cursor_accept(text, "\"")) {
		while (cursor_u8(text, &byte) && byte != '"')
			if (byte == '\\' && !cursor_skip(text, 1))
				break;
	} else if (!cursor_span(text, is_number_byte).size && !cursor_skip(text, 1)) {
		return token;
	}
	token.size -= text->size;
	return token;
}

static bool holds_nul(struct cursor string)
{
	for (struct cursor before; cursor_until(&string, '\\', &before);)
		if (cursor_accept(&string, "u0000") || !cursor_skip(&string, 1))
			return true;
	return false;
}

static bool hide_wide_numbers(struct cursor text, struct buffer *out)
{
	while (text.size) {
		struct cursor token = next_token(&text);
		uint64_t value;

		if (holds_nul(token))
			return false;
		if (token.size > NARROW_DIGITS && token.data[0] != '0' &&
		    cursor_is_decimal(token, UINT64_MAX, &value))
			buffer_printf(out, "\"" NUL "%.*s\"", (int)token.size, token.data);
		else
			buffer_add_cursor(out, token);
	}
	return true;
}

json_t *oci_json_parse(struct cursor text, const char *what, struct error *err)
{
	auto_buffer struct buffer narrow = { 0 };
	auto_json json_t *document = NULL;
	json_error_t fault;

	cursor_skip_bom(&text);
	if (!hide_wide_numbers(text, &narrow)) {
		error_set(err, "%s holds a NUL, or ends in the middle of a string", what);
		return NULL;
	}
	document = json_loadb(buffer_text(&narrow), narrow.size,
			      JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
	if (json_is_object(document))
		return take_pointer(&document);
	if (document)
		error_set(err, "%s is not a JSON object", what);
	else
		error_set(err, "%s:%d: %s", what, fault.line, fault.text);
	return NULL;
}

json_t *oci_json_read_fd(int fd, const char *what, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	if (file_read_fd(fd, what, OCI_JSON_SIZE_MAX, &text, err) < 0)
		return NULL;
	return oci_json_parse(buffer_view(&text), what, err);
}

json_t *oci_json_read(const char *path, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	if (file_read(path, OCI_JSON_SIZE_MAX, &text, err) < 0)
		return NULL;
	return oci_json_parse(buffer_view(&text), path, err);
}

void oci_json_format(const json_t *document, struct buffer *out)
{
	auto_free char *narrow = mem_check(json_dumps(document, JSON_INDENT(2)));

	for (struct cursor text = cursor_of_text(narrow); text.size;) {
		struct cursor token = next_token(&text);

		if (cursor_accept(&token, "\"" NUL))
			token.size--;
		buffer_add_cursor(out, token);
	}
	buffer_add_text(out, "\n");
}

int oci_json_write_fd(int fd, const json_t *document, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	oci_json_format(document, &text);
	return file_write_all(fd, buffer_view(&text)) < 0 ? error_errno(err, "cannot write") : 0;
}

int oci_json_write(const char *path, const json_t *document, struct error *err)
{
	auto_free char *draft = mem_printf("%s~", path);
	auto_close int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || oci_json_write_fd(fd, document, err) < 0 || rename(draft, path) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

json_t *oci_json_member(json_t *object, const char *key, json_type type)
{
	json_t *member = json_object_get(object, key);

	if (!member || json_is_null(member))
		json_object_set_new(object, key, type == JSON_ARRAY ? json_array() : json_object());
	member = json_object_get(object, key);
	return member && json_typeof(member) == type ? member : NULL;
}
