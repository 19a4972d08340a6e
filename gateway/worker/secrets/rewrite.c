/*
 * A head is first searched, then decided on (policy/decision.h), and then written.
 *
 * The search is generous: it finds a placeholder in any case, percent-encoded, or inside Basic
 * credentials, and one that stands where its secret may not go stops the request. The swap is
 * exact, and happens only in the fields or the query where the search found it. So a spelling that
 * the search misses leaves as a worthless placeholder, and never as the secret.
 *
 * A secret holds no line break (secret.c) and never enters a field that has a role or is an
 * override, so the head that leaves is framed and routed exactly like the one that was judged.
 */
#include "gateway/worker/secrets/rewrite.h"

#include <ctype.h>
#include <openssl/evp.h>

#include "base/ascii.h"
#include "base/percent.h"
#include "gateway/http/forwarded_head.h"
#include "gateway/http/syntax.h"

struct writer {
	const struct rewrite *how;
	const struct http_request *request;
	struct buffer head;
	secret_set used;
};

static secret_set secret_bit(size_t index)
{
	return (secret_set)1 << index;
}

/* RFC 7617 2. Appends user:password, if the value is Basic credentials. */
static bool decode_basic(struct cursor value, struct buffer *out)
{
	auto_buffer struct buffer padded = { 0 };
	size_t digits;

	if (!http_accept_nocase(&value, "Basic") || !cursor_span(&value, ascii_is_blank).size)
		return false;
	while (value.size && value.data[value.size - 1] == '=')
		value.size--;
	digits = value.size;
	/* "A" is six zero bits. EVP_DecodeBlock() takes only whole groups. */
	buffer_add_cursor(&padded, value);
	buffer_add(&padded, "AAA", -digits % 4);
	if (!digits || EVP_DecodeBlock(buffer_reserve(out, padded.size), buffer_view(&padded).data,
				       (int)padded.size) != (int)(padded.size / 4 * 3))
		return false;
	out->size += digits * 3 / 4;
	return true;
}

static void add_basic(struct buffer *out, struct cursor credentials)
{
	uint8_t *room;

	buffer_add_text(out, "Basic ");
	room = buffer_reserve(out, EVP_ENCODE_LENGTH(credentials.size));
	out->size += (size_t)EVP_EncodeBlock(room, credentials.data, (int)credentials.size);
}

static secret_set find_in_text(const struct secrets *secrets, struct cursor text)
{
	auto_buffer struct buffer folded = { 0 };
	secret_set found = 0;

	http_add_folded(&folded, text);
	for (size_t i = 0; i < secrets->count; i++) {
		const char *placeholder = secrets->items[i].placeholder;

		if (memmem(buffer_text(&folded), folded.size, placeholder, strlen(placeholder)))
			found |= secret_bit(i);
	}
	return found;
}

static secret_set find_in_value(const struct secrets *secrets, struct cursor value)
{
	auto_buffer struct buffer credentials = { 0 };
	secret_set found = find_in_text(secrets, value);

	if (decode_basic(value, &credentials))
		found |= find_in_text(secrets, buffer_view(&credentials));
	return found;
}

secret_set rewrite_find_placeholders(const struct secrets *secrets,
				     const struct http_request *request)
{
	const struct http_head *head = &request->head;
	secret_set found;

	if (!secrets || !secrets->count)
		return 0;
	found = find_in_text(secrets, head->start_line);
	for (size_t i = 0; i < head->field_count; i++)
		found |= find_in_text(secrets, head->fields[i].name) |
			 find_in_value(secrets, head->fields[i].value);
	return found;
}

secret_set rewrite_find_in_framing(const struct secrets *secrets, struct cursor line)
{
	struct http_field field;
	struct http_line trailer;

	if (!secrets || !secrets->count || !http_next_line(&line, &trailer))
		return 0;
	return find_in_text(secrets, trailer.text) |
	       (http_read_field(&trailer, false, &field) ? 0 : find_in_value(secrets, field.value));
}

/* No secret enters a field that frames or routes the request, or that ends with us. */
static bool takes_secrets(struct cursor name)
{
	return http_role_of(name) == HTTP_ORDINARY && !http_is_for_proxy(name);
}

/* `slot` is as in struct secret_use. */
static void add_uses(struct placeholders *found, const struct secrets *secrets, secret_set set,
		     struct cursor slot)
{
	for (unsigned int i = 0; set && i < secrets->count; i++) {
		struct secret_use use = { secrets->items[i].name, i };

		if (!(set & secret_bit(i)))
			continue;
		if (secrets->items[i].value && !secrets->items[i].is_sigv4)
			use.header = slot;
		found->uses = mem_resize(found->uses, found->count + 1, sizeof(use));
		found->uses[found->count++] = use;
	}
}

/*
 * Returns those that are in no parameter's value. Some servers end a value at ";" or "#", so what
 * has one of those is not taken for a value.
 */
static secret_set search_target(const struct secrets *secrets, const struct http_request *request,
				struct placeholders *found)
{
	struct cursor line = request->head.start_line, query = request->query, pair, name;
	secret_set elsewhere = find_in_text(secrets, line);

	if (!elsewhere || !query.size)
		return elsewhere;
	elsewhere = find_in_text(secrets, cursor_of(line.data, (size_t)(query.data - line.data)));
	found->parameters = mem_strndup(query.data, query.size);
	for (query = cursor_of(found->parameters + 1, query.size - 1);
	     cursor_split(&query, '&', &pair);) {
		secret_set set = find_in_text(secrets, pair);

		if (!set || cursor_find(pair, ";") || cursor_find(pair, "#") ||
		    !cursor_until(&pair, '=', &name) || find_in_text(secrets, name)) {
			elsewhere |= set;
			continue;
		}
		found->parameters[(const char *)name.data - found->parameters - 1] = '?';
		add_uses(found, secrets, set, cursor_of(name.data - 1, name.size + 1));
		found->in_query |= set;
	}
	return elsewhere;
}

void rewrite_search(const struct secrets *secrets, const struct http_request *request,
		    struct placeholders *found)
{
	const struct http_head *head = &request->head;
	secret_set elsewhere;

	if (!secrets || !secrets->count)
		return;
	elsewhere = search_target(secrets, request, found);
	for (size_t i = 0; i < head->field_count; i++) {
		const struct http_field *field = &head->fields[i];

		elsewhere |= find_in_text(secrets, field->name);
		found->in_value[i] = find_in_value(secrets, field->value);
		if (found->in_value[i])
			add_uses(found, secrets, found->in_value[i],
				 takes_secrets(field->name) ? field->name : cursor_of_text(""));
	}
	add_uses(found, secrets, elsewhere, cursor_of_text(""));
}

void rewrite_free_placeholders(struct placeholders *found)
{
	free(take_pointer(&found->uses));
	free(take_pointer(&found->parameters));
}

/* If `text` begins with an approved placeholder, consumes it and appends its secret. */
static secret_set swap_one(const struct secrets *secrets, secret_set approved, struct cursor *text,
			   struct buffer *out)
{
	for (size_t i = 0; i < secrets->count; i++)
		if ((approved & secret_bit(i)) &&
		    cursor_accept(text, secrets->items[i].placeholder)) {
			buffer_add_text(out, secrets->items[i].value);
			return secret_bit(i);
		}
	return 0;
}

/* Returns the secrets that it put in. It stops once `out` is too long to be sent. */
static secret_set swap_all(const struct secrets *secrets, secret_set approved, struct cursor text,
			   struct buffer *out)
{
	secret_set used = 0;
	uint8_t byte;

	while (text.size && out->size <= REWRITE_HEAD_MAX) {
		secret_set swapped = swap_one(secrets, approved, &text, out);

		if (!swapped && cursor_u8(&text, &byte))
			buffer_add(out, &byte, 1);
		used |= swapped;
	}
	return used;
}

static void write_value(struct writer *writer, struct cursor value, secret_set approved)
{
	auto_buffer struct buffer credentials = { 0 }, swapped = { 0 };
	const struct secrets *secrets = writer->how->secrets;
	secret_set used = 0;

	if (decode_basic(value, &credentials))
		used = swap_all(secrets, approved, buffer_view(&credentials), &swapped);
	if (used)
		add_basic(&writer->head, buffer_view(&swapped));
	else
		used = swap_all(secrets, approved, value, &writer->head);
	writer->used |= used;
}

static void write_field(struct writer *writer, const struct http_field *field, secret_set approved)
{
	struct cursor rest = field->line, before;

	if (approved && cursor_take(&rest, (size_t)(field->value.data - rest.data), &before) &&
	    cursor_skip(&rest, field->value.size)) {
		buffer_add_cursor(&writer->head, before);
		write_value(writer, field->value, approved);
	}
	buffer_add_cursor(&writer->head, rest);
}

/* RFC 3986 2.3: all but the unreserved bytes of a secret are escaped, so it stays in its place. */
static void write_query(struct writer *writer, struct cursor query, secret_set approved)
{
	while (query.size && writer->head.size <= REWRITE_HEAD_MAX) {
		auto_buffer struct buffer value = { 0 };
		secret_set swapped = swap_one(writer->how->secrets, approved, &query, &value);
		uint8_t byte;

		if (!swapped && cursor_u8(&query, &byte))
			buffer_add(&writer->head, &byte, 1);
		percent_add_encoded(&writer->head, buffer_view(&value), "");
		writer->used |= swapped;
	}
}

static void write_start(struct writer *writer, const struct forward *forward, secret_set approved)
{
	auto_buffer struct buffer start = { 0 };
	struct cursor rest, before, query;

	forward_write_start(forward, writer->how->destination, approved ? &start : &writer->head);
	rest = buffer_view(&start);
	if (cursor_until(&rest, '?', &before) &&
	    cursor_take(&rest, writer->request->query.size - 1, &query)) {
		buffer_add(&writer->head, before.data, before.size + 1);
		write_query(writer, query, approved);
	}
	buffer_add_cursor(&writer->head, rest);
}

static bool write_head(struct writer *writer, const struct placeholders *approved)
{
	const struct rewrite *how = writer->how;
	const struct http_head *head = &writer->request->head;
	struct forward forward;

	forward_plan(&forward, writer->request, how->for_proxy, how->drop_upgrade, how->drop_close);
	write_start(writer, &forward, approved->in_query);
	for (size_t i = 0; i < head->field_count && writer->head.size <= REWRITE_HEAD_MAX; i++)
		if (!forward.dropped[i])
			write_field(writer, &head->fields[i], approved->in_value[i]);
	forward_write_end(&forward, &writer->head);
	return writer->head.size <= REWRITE_HEAD_MAX;
}

bool rewrite_request(const struct rewrite *how, const struct http_request *request,
		     const struct placeholders *approved, struct buffer *out, secret_set *used)
{
	struct writer writer = { .how = how, .request = request };
	bool fits = write_head(&writer, approved);

	if (fits)
		buffer_move(out, &writer.head);
	*used = writer.used;
	buffer_free(&writer.head);
	return fits;
}
