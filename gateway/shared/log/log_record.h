/*
 * Builds the members of one JSON object as text, which is several times cheaper than a tree. Keys
 * are literals of ours; every value is escaped. A value that is absent (NULL, false, an empty
 * list) adds nothing.
 */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "policy/terms/name.h"

struct record {
	const char *event;
	uint64_t flow; /* 0 for none. It is kept apart, since repeats differ in it. */
	bool settles; /* closes an account that is open, so even a full log takes it */
	const struct destination *aimed_at; /* of a denial, for its allowance; may be NULL */
	const struct process *process; /* of an attempt; may be NULL. Repeats differ in its pid. */
	struct buffer members; /* each with a comma before it */
};

#define auto_record auto_with(record_free)

void record_free(struct record *record);

void record_text(struct record *record, const char *key, const char *text);
void record_bytes(struct record *record, const char *key, struct cursor text);
void record_hex(struct record *record, const char *key, struct cursor bytes);
void record_number(struct record *record, const char *key, uint64_t number);
void record_flag(struct record *record, const char *key, bool flag);
void record_ip(struct record *record, const char *key, const struct ip *ip);
void record_ips(struct record *record, const char *key, const struct ip *ips, size_t count);
void record_texts(struct record *record, const char *key, const char *const *texts, size_t count);
void record_json(struct record *record, const char *key, const json_t *value);
/* `host` or `address`, and `port` unless it is 0. */
void record_destination(struct record *record, const struct destination *destination);

/* All the members of `other`. */
void record_members(struct record *record, const struct record *other);

/* An object of the members of `inner`. */
void record_object(struct record *record, const char *key, const struct record *inner);

/* An array: begin, any number of items, end. */
void record_begin_array(struct record *record, const char *key);
void record_item_text(struct record *record, struct cursor text);
void record_item_object(struct record *record, const struct record *inner);
void record_item_array(struct record *record);
void record_end_array(struct record *record);

/* Appends the members in braces. */
void record_print(const struct record *record, struct buffer *out);
