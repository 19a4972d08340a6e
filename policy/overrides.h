/*
 * Headers, and parameters of the query, from which some servers take the method or the path. We
 * cannot know which of them a server honours, so a request has many readings: each of its methods
 * with each of its paths. It passes only if all of them would. Does no I/O.
 */
#pragma once

#include "base/memory.h"
#include "policy/judge.h"

#define OVERRIDES_MAX 8 /* methods, and as many paths, beside the request's own */

/* Zeroed is empty. A list that went past the limit has one item more, and lacks the rest. */
struct overrides {
	struct strings methods, paths;
};

#define auto_overrides auto_with(overrides_free)

struct override_field {
	struct cursor name, value;
};

bool overrides_is_field(struct cursor name);

/* Other fields among those given are passed over. */
void overrides_read_fields(struct overrides *overrides, const struct judged_request *sent,
			   const struct override_field *given, size_t count);
/* `query` begins with its "?", or is empty. */
void overrides_read_query(struct overrides *overrides, struct cursor method, struct cursor query);
void overrides_free(struct overrides *overrides);

bool overrides_are_too_many(const struct overrides *overrides);

/* Appends a line feed and a line for each item; overrides_load() reads those lines back. */
void overrides_save(const struct overrides *overrides, struct buffer *out);
void overrides_load(struct overrides *overrides, struct cursor lines);

/* Reading 0 is the request as it was sent. False once `index` is past the last. */
must_check bool overrides_reading(const struct overrides *overrides,
				  const struct judged_request *sent, size_t index,
				  struct judged_request *reading);
