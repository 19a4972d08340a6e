#include "policy/import/yaml_document.h"

#include "policy/import/extent.h"

const char *yaml_doc_text(const yaml_node_t *node)
{
	if (!node || node->type != YAML_SCALAR_NODE)
		return "";
	return (const char *)node->data.scalar.value;
}

struct import_place yaml_doc_place(const struct yaml_doc *document, const yaml_node_t *node)
{
	return (struct import_place){ document->file,
				      node ? (unsigned int)node->start_mark.line + 1 : 0 };
}

static size_t pair_count(const yaml_node_t *node)
{
	if (!node || node->type != YAML_MAPPING_NODE)
		return 0;
	return (size_t)(node->data.mapping.pairs.top - node->data.mapping.pairs.start);
}

static yaml_node_t *key_at(struct yaml_doc *document, const yaml_node_t *mapping, size_t index)
{
	return yaml_document_get_node(&document->yaml,
				      mapping->data.mapping.pairs.start[index].key);
}

const char *yaml_doc_key(struct yaml_doc *document, const yaml_node_t *mapping, size_t index)
{
	return index < pair_count(mapping) ? yaml_doc_text(key_at(document, mapping, index)) : "";
}

yaml_node_t *yaml_doc_item(struct yaml_doc *document, const yaml_node_t *node, size_t index)
{
	if (index < pair_count(node))
		return yaml_document_get_node(&document->yaml,
					      node->data.mapping.pairs.start[index].value);
	if (node && node->type == YAML_SEQUENCE_NODE &&
	    index < (size_t)(node->data.sequence.items.top - node->data.sequence.items.start))
		return yaml_document_get_node(&document->yaml,
					      node->data.sequence.items.start[index]);
	return NULL;
}

static char *name_member(const struct yaml_doc *document, const yaml_node_t *mapping,
			 const char *key)
{
	return mem_printf("%td %s", mapping - document->yaml.nodes.start, key);
}

static yaml_node_t *get_own(struct yaml_doc *document, const yaml_node_t *mapping, const char *key)
{
	auto_free char *name = name_member(document, mapping, key);

	return yaml_document_get_node(&document->yaml,
				      (int)json_get_integer(document->members, name));
}

static bool is_null(const yaml_node_t *node)
{
	struct cursor text = cursor_of_text(yaml_doc_text(node));

	return node->type == YAML_SCALAR_NODE &&
	       (!text.size || cursor_is(text, "~") || cursor_is_nocase(text, "null"));
}

yaml_node_t *yaml_doc_get(struct yaml_doc *document, const yaml_node_t *mapping, const char *key)
{
	/* extent_check_yaml() has shown that this ends soon. */
	for (; mapping; mapping = get_own(document, mapping, "<<")) {
		yaml_node_t *value = get_own(document, mapping, key);

		if (value)
			return is_null(value) ? NULL : value;
	}
	return NULL;
}

static int index_mapping(struct yaml_doc *document, const yaml_node_t *mapping, struct error *err)
{
	const yaml_node_t *merged;

	for (size_t i = 0; i < pair_count(mapping); i++) {
		const yaml_node_t *key = key_at(document, mapping, i);
		auto_free char *name = name_member(document, mapping, yaml_doc_text(key));

		if (json_object_get(document->members, name))
			return import_fail(yaml_doc_place(document, key), "a key appears twice",
					   err);
		json_object_set_new_nocheck(
			document->members, name,
			json_integer(mapping->data.mapping.pairs.start[i].value));
	}
	merged = get_own(document, mapping, "<<");
	if (merged && merged->type != YAML_MAPPING_NODE)
		return import_fail(yaml_doc_place(document, mapping),
				   "<< can merge only one mapping", err);
	return 0;
}

static int index_mappings(struct yaml_doc *document, struct error *err)
{
	const yaml_node_t *node;

	for (int i = 1; (node = yaml_document_get_node(&document->yaml, i)); i++)
		if (pair_count(node) && index_mapping(document, node, err) < 0)
			return -1;
	return 0;
}

int yaml_doc_load_any(struct yaml_doc *document, struct import_place place, struct cursor text,
		      struct error *err)
{
	auto_with(yaml_parser_delete) yaml_parser_t parser = { 0 };
	auto_yaml_doc struct yaml_doc next = { .file = place.file };
	const yaml_node_t *node;

	document->file = place.file;
	document->members = json_object();
	if (extent_check_yaml(place, text, err) < 0)
		return -1;
	extent_start_parser(&parser, text);
	if (!yaml_parser_load(&parser, &document->yaml) || !yaml_parser_load(&parser, &next.yaml))
		return extent_parser_fail(&parser, place, err);
	node = yaml_document_get_root_node(&next.yaml);
	if (node && !is_null(node))
		return import_fail(yaml_doc_place(&next, node), "a second YAML document starts",
				   err);
	document->root = yaml_document_get_root_node(&document->yaml);
	return index_mappings(document, err);
}

int yaml_doc_load(struct yaml_doc *document, struct import_place place, struct cursor text,
		  struct error *err)
{
	if (yaml_doc_load_any(document, place, text, err) < 0)
		return -1;
	if (!document->root || document->root->type != YAML_MAPPING_NODE)
		return import_fail(place, "this is not a YAML mapping of keys to values", err);
	return 0;
}

int yaml_docs_load(struct yaml_docs *documents, struct import_place place, struct cursor text,
		   struct error *err)
{
	auto_with(yaml_parser_delete) yaml_parser_t parser = { 0 };

	if (extent_check_yaml(place, text, err) < 0)
		return -1;
	extent_start_parser(&parser, text);
	while (documents->count <= IMPORT_CHOICES_MAX) {
		struct yaml_doc *document = mem_alloc(sizeof(*document));

		documents->items =
			mem_grow(documents->items, documents->count, sizeof(struct yaml_doc *));
		documents->items[documents->count++] = document;
		document->file = place.file;
		document->members = json_object();
		if (!yaml_parser_load(&parser, &document->yaml))
			return extent_parser_fail(&parser, place, err);
		document->root = yaml_document_get_root_node(&document->yaml);
		if (!document->root)
			return 0;
		if (index_mappings(document, err) < 0)
			return -1;
	}
	return import_exceed(place, IMPORT_CHOICES_MAX, "YAML documents", err);
}

void yaml_docs_free(struct yaml_docs *documents)
{
	for (size_t i = 0; i < documents->count; i++) {
		yaml_doc_free(documents->items[i]);
		free(documents->items[i]);
	}
	free(documents->items);
}

void yaml_doc_free(struct yaml_doc *document)
{
	yaml_document_delete(&document->yaml);
	json_decref(document->members);
}
