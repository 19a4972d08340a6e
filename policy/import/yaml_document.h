/* A YAML document, over libyaml. Every function takes a NULL node, as one that is absent. */
#pragma once

#include <yaml.h>

#include "base/json.h"
#include "policy/import/reader.h"

struct document {
	yaml_document_t yaml;
	const char *file;
	yaml_node_t *root;
	json_t *members; /* of every mapping: the number of each value, by name_member() */
};

#define auto_document auto_with(document_free)

/* One document, whose root is a mapping, and in which no mapping has a key twice. */
must_check int document_load(struct document *document, struct import_place place,
			     struct cursor text, struct error *err);
/* Takes a zeroed one. */
void document_free(struct document *document);

/* A mapping's value, through merge keys too. One that is null counts as absent. */
yaml_node_t *document_get(struct document *document, const yaml_node_t *mapping, const char *key);
/* A sequence's item or a mapping's value; NULL past the end. */
yaml_node_t *document_item(struct document *document, const yaml_node_t *node, size_t index);
/* "" for anything but a scalar. */
const char *document_text(const yaml_node_t *node);
struct import_place document_place(const struct document *document, const yaml_node_t *node);
