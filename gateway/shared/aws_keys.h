/* The value of a `sigv4` secret: one line, "KEY_ID SECRET_KEY" or "KEY_ID SECRET_KEY TOKEN". */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

struct aws_keys {
	struct cursor id, secret, token; /* the last may be empty */
};

/*
 * Appends the value for the keys in `text`: the JSON of `aws configure export-credentials`, of STS
 * or of a role, a credentials file, or lines that set AWS's variables. No error shows a key.
 */
must_check int aws_keys_normalize(struct cursor text, struct buffer *value, struct error *err);

/* The same, from AWS's variables in our own environment. */
must_check int aws_keys_from_environment(struct buffer *value, struct error *err);

/* Adds the names of those. */
void aws_keys_list_variables(struct strings *variables);

must_check bool aws_keys_split(struct cursor value, struct aws_keys *keys);
