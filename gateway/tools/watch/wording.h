/* Flows, questions and answers in words, for `watch` and the commands alike. All that is added is
 * printable. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* A member that is a string, or else "?". */
void wording_add_text(struct buffer *out, const json_t *object, const char *key);

/* Of an open flow: "example.com:443", or "inbound [2001:db8::1]:80". */
void wording_add_destination(struct buffer *out, const json_t *flow);
/* "1.2 kB sent, 0 B received" */
void wording_add_bytes(struct buffer *out, const json_t *object);

/* "TASK  HOST:PORT  2 waiting, 4m left  pid 7 /usr/bin/curl  GET /path" */
void wording_add_question(struct buffer *out, const json_t *question);
void wording_add_warning(struct buffer *out, const json_t *warning);

/* From a task's reply to an answer. */
void wording_add_outcome(struct buffer *out, const char *target, const json_t *reply);

/* A request to "approve" or "refuse" in this user's name, which still lacks its `target`. */
must_check json_t *wording_answer(const char *command, uint64_t for_ms, bool once);
