/*
 * A record on its way into another schema. Fields move from `rest` to paths such as
 * "destination.port"; those that the schema has no place for stay, so that nothing is lost.
 */
#pragma once

#include "gateway/tools/log/read/parsed_record.h"

struct document {
	const struct entry *entry;
	json_t *out, *rest;
};

/* A table of these ends with a zeroed one. */
struct document_move {
	enum entry_field field;
	const char *path;
};

struct document document_start(const struct entry *entry);

/* Takes the value. NULL sets nothing. */
void document_set(struct document *document, const char *path, json_t *value);
void document_set_text(struct document *document, const char *path, const char *text);
void document_set_number(struct document *document, const char *path, uint64_t number);

void document_move(struct document *document, const struct document_move *moves);

/* The record's `cnames` and `addresses` as objects, with `type` and the member `data_key`. */
must_check json_t *document_answers(const struct document *document, const char *data_key);

/* "tcp", "udp", "icmp", "ipv6-icmp" or a number, in *number too; NULL if there is none. */
const char *document_protocol(const struct entry *entry, uint64_t *number);

/* Adds a `message`, puts the rest at `rest_path`, appends the JSON and frees the document. */
void document_finish(struct document *document, const char *rest_path, struct buffer *out);
