/* YAML as a tree. Every function takes a NULL value, as one that is absent. */
#pragma once

#include "policy/import/reader.h"

/* An alias counts as all that it stands for: a few can stand for more values than memory holds. */
#define DOCUMENT_DEPTH_MAX 64
#define DOCUMENT_VALUES_MAX 500000
#define DOCUMENT_BYTES_MAX (64 << 20)
#define DOCUMENT_ANCHORS_MAX 1024
#define DOCUMENT_ANCHOR_SIZE_MAX 128
#define DOCUMENT_ALIASES_MAX 50000
#define DOCUMENT_DIRECTIVES_MAX 64 /* %TAG */

/* An alias is the very value that it stands for. */
struct value {
	enum value_kind {
		VALUE_SCALAR,
		VALUE_SEQUENCE,
		VALUE_MAPPING
	} kind;
	struct import_place place;
	const struct value **items; /* of a mapping: its values */
	size_t count;
	struct map *keys; /* of a mapping that is not empty */
	struct value *older; /* in the document's list of all */
	char text[];
};

/* Zeroed is empty. */
struct document {
	const struct value *documents; /* a sequence of their roots */
	const struct value *root; /* the first of those, or NULL */
	struct value *newest;
};

#define auto_document auto_with(document_free)

/* Any number of documents, as Kubernetes takes them. No mapping may have a key twice. */
must_check int document_load_all(struct document *document, struct import_place place,
				 struct cursor text, struct error *err);
/* One at most. */
must_check int document_load_any(struct document *document, struct import_place place,
				 struct cursor text, struct error *err);
/* One, whose root is a mapping. */
must_check int document_load(struct document *document, struct import_place place,
			     struct cursor text, struct error *err);
void document_free(struct document *document);

/* A mapping's value, through merge keys too. One that is null counts as absent. */
const struct value *value_get(const struct value *mapping, const char *key);
/* A sequence's item or a mapping's value; NULL past the end. */
const struct value *value_item(const struct value *node, size_t index);
/* The key of a mapping's value of that index. */
const char *value_key(const struct value *mapping, size_t index);

/* "" for anything but a scalar. */
static inline const char *value_text(const struct value *node)
{
	return node ? node->text : "";
}

static inline const char *value_get_text(const struct value *mapping, const char *key)
{
	return value_text(value_get(mapping, key));
}

static inline const struct value *value_get_item(const struct value *mapping, const char *key,
						 size_t index)
{
	return value_item(value_get(mapping, key), index);
}

/* Fails if it is there and is no sequence. `what` names the items: "domains". */
must_check int value_check_list(const struct value *node, const char *what, struct error *err);
