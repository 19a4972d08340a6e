#include "gateway/http/receive_pack.h"

#include <sys/param.h>

#include "base/ascii.h"
#include "gateway/http/syntax.h"
#include "policy/push.h"

/* gitprotocol-common(5), "pkt-line Format" */
#define LENGTH_DIGITS 4
#define PACKET_MAX 65520
#define BAND_DATA_MAX 995 /* fits the smaller of the two side bands */

enum {
	OPENING, /* shallow lines */
	COMMANDS,
	CERTIFICATE_HEAD,
	CERTIFICATE_COMMANDS,
	CERTIFICATE_SIGNATURE,
	CERTIFIED,
	OPTIONS,
	FINISHED,
};

/* SHA-1 or SHA-256. */
static bool take_object_id(struct cursor *line, struct cursor *id)
{
	*id = cursor_span(line, ascii_is_hex);
	return id->size == 40 || id->size == 64;
}

static bool is_zero(uint8_t byte)
{
	return byte == '0';
}

static bool read_command(struct receive_pack *push, struct cursor line)
{
	struct cursor old, new;

	if (!take_object_id(&line, &old) || !cursor_accept(&line, " ") ||
	    !take_object_id(&line, &new) || !cursor_accept(&line, " ") || old.size != new.size ||
	    !push_is_ref(line))
		return false;
	cursor_span(&new, is_zero);
	strings_take(&push->refs,
		     mem_printf("%s%.*s", new.size ? "" : ":", (int)line.size, line.data));
	return true;
}

/* Servers look for these in more ways than one, so any mention counts. */
static void read_capabilities(struct receive_pack *push, struct cursor list)
{
	push->reports = cursor_find(list, "report-status") != NULL;
	push->side_band = cursor_find(list, "side-band") != NULL;
	push->has_options = cursor_find(list, "push-options") != NULL;
}

static bool read_opening(struct receive_pack *push, struct cursor line)
{
	struct cursor first = line, id;

	if (cursor_accept(&line, "shallow "))
		return take_object_id(&line, &id) && !line.size;
	if (cursor_until(&line, 0, &first))
		read_capabilities(push, line);
	push->state = cursor_is(first, "push-cert") ? CERTIFICATE_HEAD : COMMANDS;
	return push->state == CERTIFICATE_HEAD || read_command(push, first);
}

/* GitLab merges for merge_request.auto_merge and its older name, and Gerrit for submit. */
static void read_option(struct receive_pack *push, struct cursor option)
{
	auto_buffer struct buffer folded = { 0 };
	struct cursor name;

	if (!cursor_split(&option, '=', &name))
		return;
	http_add_folded(&folded, name);
	name = buffer_view(&folded);
	push->asks_to_merge |= cursor_find(name, "auto_merge") || cursor_find(name, "merge_when") ||
			       cursor_is(name, "submit");
}

/*
 * git joins a certificate's packets, and takes the commands from between its first empty line and
 * its last signature. So a packet must be one whole line, and none outside may be like a command.
 */
static bool read_certificate(struct receive_pack *push, struct cursor line)
{
	struct cursor rest = line;

	if (memchr(line.data, '\n', line.size) || memchr(line.data, 0, line.size))
		return false;
	if (cursor_is(line, "push-cert-end"))
		return push->state++ == CERTIFICATE_SIGNATURE;
	if (push->state == CERTIFICATE_HEAD && cursor_accept(&rest, "push-option "))
		read_option(push, rest);
	else if (push->state == CERTIFICATE_HEAD && !line.size)
		push->state = CERTIFICATE_COMMANDS;
	else if (push->state == CERTIFICATE_COMMANDS && cursor_accept(&rest, "-----BEGIN "))
		push->state = CERTIFICATE_SIGNATURE;
	else if (push->state == CERTIFICATE_COMMANDS)
		return read_command(push, line);
	else
		return cursor_span(&rest, ascii_is_hex).size < 40 || !cursor_find(rest, " ");
	return true;
}

static bool read_line(struct receive_pack *push, struct cursor line)
{
	bool ended = cursor_ends_with(line, "\n");

	line.size -= ended;
	switch (push->state) {
	case OPENING:
		return read_opening(push, line);
	case COMMANDS:
		return read_command(push, line);
	case CERTIFIED:
		return false;
	case OPTIONS:
		read_option(push, line);
		return true;
	default:
		return ended && read_certificate(push, line);
	}
}

/* A flush alone is how git asks whether it may send a large push. */
static bool read_flush(struct receive_pack *push)
{
	bool sound = push->state < CERTIFICATE_HEAD || push->state >= CERTIFIED;

	push->state = push->has_options && push->state != OPTIONS ? OPTIONS : FINISHED;
	return sound;
}

enum parse receive_pack_read(struct receive_pack *push, struct cursor *in)
{
	while (push->state != FINISHED) {
		struct cursor rest = *in, digits, line;
		uint64_t length;

		if (!cursor_take(&rest, LENGTH_DIGITS, &digits))
			return PARSE_MORE;
		if (!http_is_hex(digits, PACKET_MAX, &length) ||
		    (length && length <= LENGTH_DIGITS) || push->size + length > RECEIVE_PACK_MAX)
			return PARSE_INVALID;
		if (!cursor_take(&rest, length ? length - LENGTH_DIGITS : 0, &line))
			return PARSE_MORE;
		if (!(length ? read_line(push, line) : read_flush(push)))
			return PARSE_INVALID;
		push->size += length;
		*in = rest;
	}
	return PARSE_DONE;
}

static void add_packet(struct buffer *out, const char *start, struct cursor data)
{
	buffer_printf(out, "%04zx%s", LENGTH_DIGITS + strlen(start) + data.size, start);
	buffer_add_cursor(out, data);
}

static void add_band(struct buffer *out, const char *band, struct cursor data)
{
	struct cursor piece;

	while (data.size && cursor_take(&data, MIN(data.size, BAND_DATA_MAX), &piece))
		add_packet(out, band, piece);
}

/* gitprotocol-pack(5), "Report Status" */
void receive_pack_refuse(const struct receive_pack *push, const char *refused, const char *why,
			 struct cursor message, struct buffer *out)
{
	auto_buffer struct buffer report = { 0 };

	add_packet(&report, "unpack ok\n", cursor_of_text(""));
	for (size_t i = 0; i < push->refs.count; i++) {
		const char *ref = push->refs.items[i];
		auto_free char *line = mem_printf(
			"%s outgate: %s\n", ref + (*ref == ':'),
			!refused || strcmp(ref, refused) == 0 ? why : "refused with another ref");

		add_packet(&report, "ng ", cursor_of_text(line));
	}
	buffer_add_text(&report, "0000");
	if (!push->side_band) {
		buffer_add_cursor(out, buffer_view(&report));
		return;
	}
	add_band(out, "\2", message);
	add_band(out, "\1", buffer_view(&report));
	buffer_add_text(out, "0000");
}

void receive_pack_free(struct receive_pack *push)
{
	strings_free(&push->refs);
}
