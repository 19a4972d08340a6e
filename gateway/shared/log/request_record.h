/* What the log says of a request. Of its query it says only the size. */
#pragma once

#include "gateway/http/http.h"
#include "gateway/shared/log/log_record.h"
#include "policy/overrides.h"

/* Longer values are cut. */
#define REQUEST_PATH_LOGGED 8192
#define REQUEST_REFS_LOGGED 256
#define REQUEST_OVERRIDE_LOGGED 1024

/* `path`, unless it is empty, and `path_bytes` if that is cut. */
void request_record_path(struct record *record, struct cursor path);

/* The path, the size of the query, and the Host if it is not `to`. */
void request_record_target(struct record *record, const struct http_request *request,
			   const struct destination *to);

/* `refused` is the reading that the rules denied, or NULL. */
void request_record_overrides(struct record *record, const struct overrides *overrides,
			      const struct judged_request *refused);

/* `refs`, and `ref_count` if they are too many. `refs` may be NULL, and so may `refused` of them.
 */
void request_record_refs(struct record *record, const struct strings *refs, const char *refused);
