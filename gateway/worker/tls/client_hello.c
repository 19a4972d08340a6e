/*
 * The ClientHello reader. It works in two steps: walk the records until they hold one whole
 * handshake message, then read that message through cursors.
 *
 * It keeps no state. Instead, each PARSE_MORE says how long the wire must at least become, counting
 * all of the message that is still missing. Even in records of one byte, a sixth of that arrives
 * between two calls, so a hello is walked a few dozen times at most, and copied at most once.
 *
 * Whatever a server could read in another way is invalid: a repeated extension, a second name, a
 * length that disagrees with its parent's, or anything behind the message in its last record.
 */
#include "gateway/worker/tls/client_hello.h"

#include <sys/param.h>

#include "base/buffer.h"

enum {
	RECORD_HANDSHAKE = 22,
	RECORD_MAJOR_VERSION = 3,
	RECORD_HEADER_SIZE = 5,
	RECORD_SIZE_MAX = 16384,

	MESSAGE_CLIENT_HELLO = 1,
	MESSAGE_HEADER_SIZE = 4,
	RANDOM_SIZE = 32,
	SESSION_SIZE_MAX = 32,

	EXTENSION_SERVER_NAME = 0,
	EXTENSION_ECH = 0xfe0d,
	NAME_TYPE_HOST = 0,
};

/* How much of the handshake message the records so far hold. */
struct progress {
	size_t have;
	size_t want; /* the header's size, until the header is whole */
	uint32_t header;
	size_t records;
};

enum parse hello_sniff(struct cursor wire)
{
	static const uint8_t opening[] = { RECORD_HANDSHAKE, RECORD_MAJOR_VERSION };
	uint8_t byte;

	for (size_t i = 0; i < ARRAY_SIZE(opening); i++) {
		if (!cursor_u8(&wire, &byte))
			return PARSE_MORE;
		if (byte != opening[i])
			return PARSE_INVALID;
	}
	return PARSE_DONE;
}

/* RFC 8446 5.1. Sets *size to the fragment's size once that is known, and otherwise to 0. */
static enum parse next_record(struct cursor *wire, struct cursor *fragment, size_t *size)
{
	struct cursor rest = *wire;
	uint16_t length;

	*size = 0;
	if (hello_sniff(rest) == PARSE_INVALID)
		return PARSE_INVALID;
	if (!cursor_skip(&rest, 3) || !cursor_u16(&rest, &length))
		return PARSE_MORE;
	if (!length || length > RECORD_SIZE_MAX)
		return PARSE_INVALID;
	*size = length;
	if (!cursor_take(&rest, length, fragment))
		return PARSE_MORE;
	*wire = rest;
	return PARSE_DONE;
}

/* RFC 8446 4. The message's header may itself be spread over several records. */
static bool count_fragment(struct progress *progress, struct cursor fragment)
{
	uint8_t byte;

	progress->records++;
	while (progress->have < MESSAGE_HEADER_SIZE && cursor_u8(&fragment, &byte)) {
		if (!progress->have && byte != MESSAGE_CLIENT_HELLO)
			return false;
		progress->header = progress->header << 8 | byte;
		if (++progress->have == MESSAGE_HEADER_SIZE)
			progress->want += progress->header & 0xffffff;
	}
	progress->have += fragment.size;
	return progress->want <= HELLO_SIZE_MAX && progress->have <= progress->want;
}

static enum parse walk_records(struct cursor wire, struct progress *progress, size_t *need)
{
	struct cursor rest = cursor_of(wire.data, MIN(wire.size, HELLO_WIRE_MAX)), fragment;
	size_t size;

	*progress = (struct progress){ .want = MESSAGE_HEADER_SIZE };
	while (progress->have < progress->want) {
		enum parse result = next_record(&rest, &fragment, &size);

		if (result == PARSE_MORE) {
			*need = (progress->records + 1) * RECORD_HEADER_SIZE +
				MAX(progress->want, progress->have + size);
			return *need <= HELLO_WIRE_MAX ? PARSE_MORE : PARSE_INVALID;
		}
		if (result == PARSE_INVALID || !count_fragment(progress, fragment))
			return PARSE_INVALID;
	}
	return PARSE_DONE;
}

/* The message in records that walk_records() passed. It is copied only if it is in pieces. */
static struct cursor join_records(struct cursor wire, size_t total, struct buffer *copy)
{
	struct cursor fragment;
	size_t size;

	while (copy->size < total && next_record(&wire, &fragment, &size) == PARSE_DONE) {
		if (size == total)
			return fragment;
		buffer_add_cursor(copy, fragment);
	}
	return copy->memory ? buffer_view(copy) : cursor_of(NULL, 0);
}

/* RFC 6066 3. No other type of name was ever defined, so the list holds exactly one. */
static bool read_server_name(struct cursor data, struct hello *hello)
{
	struct cursor list, name;
	uint8_t type;

	if (!cursor_vector(&data, 2, &list) || data.size || !cursor_u8(&list, &type) ||
	    type != NAME_TYPE_HOST || !cursor_vector(&list, 2, &name) || list.size || !name.size)
		return false;
	hello->kind = name_parse(name, &hello->sni) ? HELLO_SNI : HELLO_BAD_SNI;
	hello->raw_size = MIN(name.size, sizeof(hello->raw));
	return cursor_copy(&name, hello->raw, hello->raw_size);
}

/* RFC 8446 4.2: no type may appear twice. */
static bool read_extensions(struct cursor list, struct hello *hello)
{
	uint8_t seen[(UINT16_MAX + 1) / NBBY] = { 0 };
	struct cursor data;
	uint16_t type;

	while (list.size) {
		if (!cursor_u16(&list, &type) || !cursor_vector(&list, 2, &data) ||
		    isset(seen, type))
			return false;
		seen[type / NBBY] |= (uint8_t)(1 << type % NBBY);
		if (type == EXTENSION_SERVER_NAME && !read_server_name(data, hello))
			return false;
		hello->ech |= type == EXTENSION_ECH;
	}
	return true;
}

/* RFC 8446 4.1.2 */
static bool read_message(struct cursor message, struct hello *hello)
{
	struct cursor session, suites, compressions, extensions;

	if (!cursor_skip(&message, MESSAGE_HEADER_SIZE + sizeof(uint16_t) + RANDOM_SIZE) ||
	    !cursor_vector(&message, 1, &session) || session.size > SESSION_SIZE_MAX ||
	    !cursor_vector(&message, 2, &suites) || !suites.size || suites.size % 2 ||
	    !cursor_vector(&message, 1, &compressions) || !compressions.size)
		return false;
	/* RFC 5246 7.4.1.2: before TLS 1.3, a hello may end here. */
	if (!message.size)
		return true;
	return cursor_vector(&message, 2, &extensions) && !message.size &&
	       read_extensions(extensions, hello);
}

enum parse hello_parse(struct cursor wire, struct hello *hello)
{
	auto_buffer struct buffer copy = { 0 };
	struct hello found = { .kind = HELLO_NO_SNI };
	struct progress progress;
	size_t need = 0;
	enum parse result = walk_records(wire, &progress, &need);

	*hello = (struct hello){ .kind = HELLO_NO_SNI, .need = need };
	if (result != PARSE_DONE)
		return result;
	if (!read_message(join_records(wire, progress.want, &copy), &found))
		return PARSE_INVALID;
	*hello = found;
	return PARSE_DONE;
}
