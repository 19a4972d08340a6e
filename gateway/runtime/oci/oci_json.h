/*
 * The JSON of the OCI runtime specification. Its integers are unsigned and 64 bits wide, which
 * jansson's are not: an unlimited rlimit is 18446744073709551615. Such a number passes through
 * unchanged, and reads as an empty string meanwhile.
 */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#define OCI_JSON_SIZE_MAX (16 << 20)

/* Each returns an object. `what` names it in a message. */
must_check json_t *oci_json_parse(struct cursor text, const char *what, struct error *err);
must_check json_t *oci_json_read_fd(int fd, const char *what, struct error *err);
must_check json_t *oci_json_read(const char *path, struct error *err);

void oci_json_format(const json_t *document, struct buffer *out);
must_check int oci_json_write_fd(int fd, const json_t *document, struct error *err);
/* A file that only its owner may read, and that appears whole. */
must_check int oci_json_write(const char *path, const json_t *document, struct error *err);

/* The member, which is added if it is absent or null. NULL if it is of another type. */
json_t *oci_json_member(json_t *object, const char *key, json_type type);
