/* A YAML document, over libyaml. Every function takes a NULL node, as one that is absent. */
#pragma once

#include <yaml.h>

#include "base/json.h"
#include "policy/import/reader.h"

struct yaml_doc {
	yaml_document_t yaml;
	const char *file;
	yaml_node_t *root;
	json_t *members; /* of every mapping: the number of each value, by name_member() */
};

#define auto_yaml_doc auto_with(yaml_doc_free)

/* One document, whose root is a mapping, and in which no mapping has a key twice. */
must_check int yaml_doc_load(struct yaml_doc *document, struct import_place place,
			     struct cursor text, struct error *err);
/* The same with any root, which may be NULL. */
must_check int yaml_doc_load_any(struct yaml_doc *document, struct import_place place,
				 struct cursor text, struct error *err);

/* Any number, as Kubernetes takes them. A root may be anything, or NULL. */
struct yaml_docs {
	struct yaml_doc **items;
	size_t count;
};

must_check int yaml_docs_load(struct yaml_docs *documents, struct import_place place,
			      struct cursor text, struct error *err);
void yaml_docs_free(struct yaml_docs *documents);

/* Takes a zeroed one. */
void yaml_doc_free(struct yaml_doc *document);

/* A mapping's value, through merge keys too. One that is null counts as absent. */
yaml_node_t *yaml_doc_get(struct yaml_doc *document, const yaml_node_t *mapping, const char *key);
/* A sequence's item or a mapping's value; NULL past the end. */
yaml_node_t *yaml_doc_item(struct yaml_doc *document, const yaml_node_t *node, size_t index);
/* The key of a mapping's value of that index. */
const char *yaml_doc_key(struct yaml_doc *document, const yaml_node_t *mapping, size_t index);
/* "" for anything but a scalar. */
const char *yaml_doc_text(const yaml_node_t *node);
struct import_place yaml_doc_place(const struct yaml_doc *document, const yaml_node_t *node);
