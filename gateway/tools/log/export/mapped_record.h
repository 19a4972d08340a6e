/*
 * A record on its way into another schema. Fields move from `rest` to paths such as
 * "destination.port"; those that the schema has no place for stay, so that nothing is lost.
 */
#pragma once

#include "gateway/tools/log/read/parsed_record.h"

struct mapped_record {
	const struct parsed_record *entry;
	json_t *out, *rest;
};

/* A table of these ends with a zeroed one. */
struct mapped_record_move {
	enum parsed_record_field field;
	const char *path;
};

struct mapped_record mapped_record_start(const struct parsed_record *entry);

/* Takes the value. NULL sets nothing. */
void mapped_record_set(struct mapped_record *document, const char *path, json_t *value);
void mapped_record_set_text(struct mapped_record *document, const char *path, const char *text);
void mapped_record_set_number(struct mapped_record *document, const char *path, uint64_t number);

void mapped_record_move_one(struct mapped_record *document, enum parsed_record_field field,
			    const char *path);
void mapped_record_move(struct mapped_record *document, const struct mapped_record_move *moves);

/* Moves `process`: `pid`, `name` and the member `exe_path` go under `path`. False if there is none.
 */
bool mapped_record_move_process(struct mapped_record *document, const char *path,
				const char *exe_path);

/* The record's `cnames` and `addresses` as objects, with `type` and the member `data_key`. */
must_check json_t *mapped_record_answers(const struct mapped_record *document,
					 const char *data_key);

/* "tcp", "udp", "icmp", "ipv6-icmp" or a number, in *number too; NULL if there is none. */
const char *mapped_record_protocol(const struct parsed_record *entry, uint64_t *number);

/* Adds a `message`, puts the rest at `rest_path`, appends the JSON and frees the document. */
void mapped_record_finish(struct mapped_record *document, const char *rest_path,
			  struct buffer *out);
