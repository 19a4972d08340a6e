#include "gateway/worker/secrets/websocket.h"

#include <sys/param.h>

/* RFC 6455 5.2 */
#define FIN 0x80
#define RESERVED 0x70
#define OPCODE 0x0f
#define CONTINUATION 0
#define IS_CONTROL 0x08
#define IS_MASKED 0x80
#define SHORT_MAX 125
#define SIZE_IN_16_BITS 126
#define SIZE_IN_64_BITS 127

static enum parse read_header(struct cursor *from, uint8_t *kind, uint64_t *size)
{
	uint8_t byte;

	if (!cursor_u8(from, kind) || !cursor_u8(from, &byte))
		return PARSE_MORE;
	if (*kind & RESERVED || byte & IS_MASKED ||
	    (*kind & IS_CONTROL && (byte > SHORT_MAX || !(*kind & FIN))))
		return PARSE_INVALID;
	*size = byte <= SHORT_MAX ? byte : 0;
	for (int width = byte == SIZE_IN_64_BITS ? 8 : byte == SIZE_IN_16_BITS ? 2 : 0; width--;) {
		if (!cursor_u8(from, &byte))
			return PARSE_MORE;
		*size = *size << 8 | byte;
	}
	return PARSE_DONE;
}

static void write_frame(struct buffer *out, uint8_t kind, struct cursor payload)
{
	uint64_t size = payload.size;
	int width = size <= SHORT_MAX ? 0 : size <= UINT16_MAX ? 2 : 8;
	uint8_t marker = width == 8 ? SIZE_IN_64_BITS : width ? SIZE_IN_16_BITS : (uint8_t)size;

	buffer_add(out, (uint8_t[]){ kind, marker }, 2);
	while (width--)
		buffer_add(out, &(uint8_t){ (uint8_t)(size >> 8 * width) }, 1);
	buffer_add_cursor(out, payload);
}

/* RFC 6455 5.5: it may come in the middle of a message, and cannot grow beyond SHORT_MAX. */
static void pass_control(const struct masker *masker, uint8_t kind, struct cursor payload,
			 struct buffer *out)
{
	auto_buffer struct buffer masked = { 0 };

	masker_apply(masker, payload, &masked);
	if (masked.size > SHORT_MAX) {
		buffer_free(&masked);
		masker_apply(&(struct masker){ masker->needles, masker->secrets, true }, payload,
			     &masked);
	}
	write_frame(out, kind, buffer_view(&masked));
}

static void pass_data(struct masker *masker, uint8_t kind, struct cursor payload,
		      struct buffer *out)
{
	auto_buffer struct buffer masked = { 0 };

	masker_add(masker, payload, &masked);
	if (kind & FIN)
		masker_finish(masker, &masked);
	write_frame(out, kind, buffer_view(&masked));
}

static enum parse continue_frame(struct websocket *socket, struct masker *masker, struct cursor *in,
				 struct buffer *out)
{
	struct cursor piece;

	if (!in->size || !cursor_take(in, MIN(in->size, socket->left), &piece))
		return PARSE_MORE;
	socket->left -= piece.size;
	pass_data(masker, CONTINUATION | (socket->ends_message && !socket->left ? FIN : 0), piece,
		  out);
	return PARSE_DONE;
}

enum parse websocket_step(struct websocket *socket, struct masker *masker, struct cursor *in,
			  struct buffer *out)
{
	struct cursor rest = *in, payload;
	enum parse parse;
	uint64_t size;
	uint8_t kind;

	if (socket->left)
		return continue_frame(socket, masker, in, out);
	parse = read_header(&rest, &kind, &size);
	if (parse != PARSE_DONE)
		return parse;
	if (size > WEBSOCKET_WHOLE_MAX) {
		*socket = (struct websocket){ size, kind & FIN };
		write_frame(out, kind & OPCODE, cursor_of(NULL, 0));
	} else if (!cursor_take(&rest, size, &payload)) {
		return PARSE_MORE;
	} else if (kind & IS_CONTROL) {
		pass_control(masker, kind, payload, out);
	} else {
		pass_data(masker, kind, payload, out);
	}
	*in = rest;
	return PARSE_DONE;
}
