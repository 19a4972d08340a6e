#include "policy/import/document.h"

#include "base/json.h"

const char *document_text(const yaml_node_t *node)
{
	if (!node || node->type != YAML_SCALAR_NODE)
		return "";
	return (const char *)node->data.scalar.value;
}

struct import_place document_place(const struct document *document, const yaml_node_t *node)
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

static yaml_node_t *key_at(struct document *document, const yaml_node_t *mapping, size_t index)
{
	return yaml_document_get_node(&document->yaml,
				      mapping->data.mapping.pairs.start[index].key);
}

yaml_node_t *document_item(struct document *document, const yaml_node_t *node, size_t index)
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

static yaml_node_t *get_own(struct document *document, const yaml_node_t *mapping, const char *key)
{
	for (size_t i = 0; i < pair_count(mapping); i++)
		if (strcmp(document_text(key_at(document, mapping, i)), key) == 0)
			return document_item(document, mapping, i);
	return NULL;
}

static bool is_null(const yaml_node_t *node)
{
	struct cursor text = cursor_of_text(document_text(node));

	return node->type == YAML_SCALAR_NODE &&
	       (!text.size || cursor_is(text, "~") || cursor_is_nocase(text, "null"));
}

yaml_node_t *document_get(struct document *document, const yaml_node_t *mapping, const char *key)
{
	/* check_mapping() has shown that this ends. */
	for (; mapping; mapping = get_own(document, mapping, "<<")) {
		yaml_node_t *value = get_own(document, mapping, key);

		if (value)
			return is_null(value) ? NULL : value;
	}
	return NULL;
}

static int check_mapping(struct document *document, const yaml_node_t *mapping, struct error *err)
{
	const yaml_node_t *merged = get_own(document, mapping, "<<");
	auto_json json_t *seen = json_object();

	if (merged && (merged->type != YAML_MAPPING_NODE ||
		       merged->end_mark.index >= mapping->end_mark.index || merged == mapping))
		return import_fail(document_place(document, mapping),
				   "<< can merge only one mapping, which ends before this one",
				   err);
	for (size_t i = 0; i < pair_count(mapping); i++) {
		const yaml_node_t *key = key_at(document, mapping, i);

		if (json_object_get(seen, document_text(key)))
			return import_fail(document_place(document, key), "a key appears twice",
					   err);
		json_object_set_new_nocheck(seen, document_text(key), json_true());
	}
	return 0;
}

/* libyaml's messages are fixed strings, which quote nothing. */
static int parse(yaml_parser_t *parser, yaml_document_t *yaml, struct import_place place,
		 struct error *err)
{
	auto_free char *message = NULL;

	if (yaml_parser_load(parser, yaml))
		return 0;
	if (parser->error != YAML_READER_ERROR)
		place.line = (unsigned int)parser->problem_mark.line + 1;
	message = mem_printf("this is not valid YAML: %s", parser->problem ? parser->problem : "");
	return import_fail(place, message, err);
}

int document_load(struct document *document, struct import_place place, struct cursor text,
		  struct error *err)
{
	auto_with(yaml_parser_delete) yaml_parser_t parser = { 0 };
	auto_document struct document next = { .file = place.file };
	const yaml_node_t *node;

	document->file = place.file;
	mem_check(yaml_parser_initialize(&parser) ? &parser : NULL);
	yaml_parser_set_input_string(&parser, text.size ? text.data : (const uint8_t *)"",
				     text.size);
	if (parse(&parser, &document->yaml, place, err) < 0 ||
	    parse(&parser, &next.yaml, place, err) < 0)
		return -1;
	node = yaml_document_get_root_node(&next.yaml);
	if (node && !is_null(node))
		return import_fail(document_place(&next, node), "a second YAML document starts",
				   err);
	document->root = yaml_document_get_root_node(&document->yaml);
	if (!document->root || document->root->type != YAML_MAPPING_NODE)
		return import_fail(place, "this is not a YAML mapping of keys to values", err);
	for (int i = 1; (node = yaml_document_get_node(&document->yaml, i)); i++)
		if (pair_count(node) && check_mapping(document, node, err) < 0)
			return -1;
	return 0;
}

void document_free(struct document *document)
{
	yaml_document_delete(&document->yaml);
}
