/* A record in a few words. What these append is not yet escaped for any medium. */
#pragma once

#include "gateway/tools/log/read/parsed_record.h"

/* The name or address, with the port. */
void describe_destination(struct buffer *out, const struct parsed_record *record);

/* All else that matters, the reason first. */
void describe_detail(struct buffer *out, const struct parsed_record *record);

/* "allow", "deny", "audit" for what only --audit let through, or "". */
const char *describe_verdict(const struct parsed_record *record);

/* For a sentence: "paste.example:443 (GET /new)". */
void describe_attempt(struct buffer *out, const struct parsed_record *record);

/* All of them: "connect deny paste.example:443 not_listed". */
void describe_entry(struct buffer *out, const struct parsed_record *record);
