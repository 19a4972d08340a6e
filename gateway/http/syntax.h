/* The grammar that requests, responses, bodies and the rewriter share. */
#pragma once

#include "base/http_text.h"
#include "gateway/http/http.h"

/* The fields that say where a message ends, where it goes, or what becomes of its connection. */
enum http_role {
	HTTP_ORDINARY,
	HTTP_CONTENT_LENGTH,
	HTTP_TRANSFER_ENCODING,
	HTTP_HOST,
	HTTP_CONNECTION,
	HTTP_UPGRADE,
	HTTP_ROLE_COUNT,
};

/* What a head says in those fields. */
struct http_controls {
	size_t count[HTTP_ROLE_COUNT];
	struct cursor value[HTTP_ROLE_COUNT]; /* of the last such field */
	size_t option_count; /* in Connection, among which: */
	bool close, keep_alive, upgrade;
};

bool http_is_token(uint8_t byte);
/* Anything but a control character, though a tab is text. */
bool http_is_text(uint8_t byte);

/* True for no bytes, too. */
static inline bool http_all_are(struct cursor bytes, bool (*test)(uint8_t byte))
{
	cursor_span(&bytes, test);
	return !bytes.size;
}

/* One or more hex digits and nothing else, of a value of at most `most`. */
must_check bool http_is_hex(struct cursor text, uint64_t most, uint64_t *value);

/* Consumes `text`, in any case, if the bytes begin with it. */
bool http_accept_nocase(struct cursor *from, const char *text);

enum http_role http_role_of(struct cursor name);
bool http_is_for_proxy(struct cursor name);

/* The elements of all the fields of one role, as one list (RFC 9110 5.3). Set the first two. */
struct http_elements {
	const struct http_head *head;
	enum http_role role;
	size_t next_field;
	struct cursor list;
};

must_check bool http_elements_next(struct http_elements *from, struct cursor *element);

struct http_line {
	struct cursor text; /* without the line end */
	struct cursor bytes; /* with it */
	bool bare; /* it ends in LF alone */
};

/* False if the line is not yet whole. */
must_check bool http_next_line(struct cursor *from, struct http_line *line);

/* Returns NULL, or the problem. */
must_check const char *http_read_field(const struct http_line *line, bool tolerant,
				       struct http_field *field);

/*
 * Reads a head in two steps, so that its first line can decide head->tolerant. `rest` carries the
 * position from one to the other.
 */
must_check enum parse http_read_start(struct cursor input, struct http_head *head,
				      struct cursor *rest, struct http_line *start);
must_check enum parse http_read_fields(struct cursor input, struct http_head *head,
				       struct cursor rest);

void http_read_controls(const struct http_head *head, struct http_controls *controls);

/* Whether the connection ends with a message of this version that has these controls. */
bool http_is_last(const struct http_head *head, const struct http_controls *controls);
bool http_upgrades_to_websocket(const struct http_controls *controls);

/* PARSE_DONE if `problem` is NULL. */
static inline enum parse http_conclude(struct http_head *head, const char *problem)
{
	head->problem = problem;
	return problem ? PARSE_INVALID : PARSE_DONE;
}
