/* One record of a log, as it is read back. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

enum parsed_record_event {
	RECORD_START,
	RECORD_RESOLVE,
	RECORD_DNS,
	RECORD_CONNECT,
	RECORD_HTTP,
	RECORD_RESPONSE,
	RECORD_SECRET,
	RECORD_TLS,
	RECORD_CLOSE,
	RECORD_PACKET,
	RECORD_INBOUND,
	RECORD_POLICY,
	RECORD_EXEC,
	RECORD_EXEC_END,
	RECORD_QUESTION,
	RECORD_APPROVAL,
	RECORD_GAP,
	RECORD_CHECKPOINT,
	RECORD_END,
	RECORD_UNKNOWN, /* from a later version */
};

enum parsed_record_field {
#define FIELD(id, name, kind) id,
#include "gateway/tools/log/read/fields.h"
#undef FIELD
	FIELD_UNKNOWN,
};

enum parsed_record_kind {
	KIND_TEXT,
	KIND_NUMBER,
	KIND_FLAG,
	KIND_LIST,
	KIND_OBJECT,
};

struct parsed_record_field_spec {
	const char *name;
	size_t name_size;
	enum parsed_record_kind kind;
};

extern const struct parsed_record_field_spec parsed_record_fields[FIELD_UNKNOWN];
extern const char *const parsed_record_events[RECORD_UNKNOWN];

/* Zeroed is ready for parsed_record_parse(). All that it points to is valid until the next parse.
 */
struct parsed_record {
	/*
	 * NULL where a field is absent, false, or not of its kind. A string is unescaped and may
	 * hold any byte but NUL; anything else is its JSON. `time`, `task`, `task_id`, `seq` and
	 * `event` are always there.
	 */
	const char *text[FIELD_UNKNOWN];
	uint64_t number[FIELD_UNKNOWN]; /* 0 where absent, but 1 for `count` */
	enum parsed_record_event event;
	bool allowed, denied; /* neither, without a verdict */
	int64_t time, last_time; /* see timestamp.h; equal unless repeats are folded in */
	struct cursor line; /* from { to }, with the fields that are not known here */

	/* Where it was read; log_read() fills these in. */
	const char *path;
	uint64_t line_number;
	bool live; /* a task was writing to that file when it was opened */

	struct buffer storage;
};

/*
 * Consumes one JSON object and the space around it. False if that is no record, which includes one
 * that has a known field twice; `from` is then unchanged.
 */
must_check bool parsed_record_parse(struct parsed_record *record, struct cursor *from);
void parsed_record_free(struct parsed_record *record);

/* A new reference to a field's value, or NULL. For the rarer lists and objects: it is slow. */
must_check json_t *parsed_record_json(const struct parsed_record *record,
				      enum parsed_record_field field);

/*
 * Walks a list of names or addresses, which need no escapes:
 * `for (list = parsed_record_list(entry, FIELD_CNAMES); parsed_record_list_next(&list, &item);)`
 */
struct cursor parsed_record_list(const struct parsed_record *record,
				 enum parsed_record_field field);
must_check bool parsed_record_list_next(struct cursor *list, struct cursor *item);

/* Appends the line, with all that is not UTF-8 or could steer a terminal escaped the JSON way. */
void parsed_record_add_line(struct buffer *out, const struct parsed_record *record);

static inline bool parsed_record_is(const struct parsed_record *record,
				    enum parsed_record_field field, const char *text)
{
	return record->text[field] && strcmp(record->text[field], text) == 0;
}

/* The name or address that it is listed under, or NULL. */
static inline const char *parsed_record_host(const struct parsed_record *record)
{
	if (record->text[FIELD_HOST])
		return record->text[FIELD_HOST];
	if (record->text[FIELD_ADDRESS])
		return record->text[FIELD_ADDRESS];
	return record->text[FIELD_RAW_HEX] ? "(invalid name)" : NULL;
}

/* Whether it is of a client from outside. Then `address` is the client's, and `port` the sandbox's.
 */
static inline bool parsed_record_is_inbound(const struct parsed_record *record)
{
	return parsed_record_is(record, FIELD_VIA, "inbound");
}
