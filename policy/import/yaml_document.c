/*
 * The tree is built from libyaml's events, and measured as it grows. That library's own loader has
 * no bounds, and its time grows with the square of the depth and of the anchors.
 *
 * A node joins its parent only once it is whole, and only then can an alias name it. So there is no
 * circle, and a walk that follows every alias stays within the limits.
 */
#include "policy/import/yaml_document.h"

#include <sys/param.h>
#include <yaml.h>

struct member {
	const char *key;
	const struct value *value;
};

/* With aliases expanded. */
struct extent {
	size_t values, bytes, height;
};

struct anchor {
	const char *key;
	const struct value *node; /* NULL until it is whole */
	struct extent extent;
};

/* A node that is being read. */
struct level {
	struct value *node;
	const struct value *key; /* that awaits its value */
	struct anchor *anchor;
	struct extent before; /* the total as it began, and its highest child so far */
};

struct builder {
	struct document *document;
	struct import_place place;
	struct extent total; /* its height is not used */
	struct level
		levels[1 + DOCUMENT_DEPTH_MAX + 1]; /* the documents, what nests, and a scalar */
	size_t depth, aliases, anchor_count;
	struct map anchors; /* of this document */
};

const struct value *value_item(const struct value *node, size_t index)
{
	return node && index < node->count ? node->items[index] : NULL;
}

const char *value_key(const struct value *mapping, size_t index)
{
	if (!value_item(mapping, index) || !mapping->keys)
		return "";
	return ((const struct member *)mapping->keys->items[index])->key;
}

static const struct value *get_own(const struct value *mapping, const char *key)
{
	const struct member *member = mapping->keys ? map_find(mapping->keys, key) : NULL;

	return member ? member->value : NULL;
}

static bool is_null(const struct value *node)
{
	return node->kind == VALUE_SCALAR &&
	       (!*node->text || !strcmp(node->text, "~") || !strcasecmp(node->text, "null"));
}

const struct value *value_get(const struct value *mapping, const char *key)
{
	for (; mapping; mapping = get_own(mapping, "<<")) {
		const struct value *value = get_own(mapping, key);

		if (value)
			return is_null(value) ? NULL : value;
	}
	return NULL;
}

int value_check_list(const struct value *node, const char *what, struct error *err)
{
	auto_free char *message = mem_printf("this must be a list of %s", what);

	return node && node->kind != VALUE_SEQUENCE ? import_fail(node->place, message, err) : 0;
}

static struct value *new_node(struct builder *builder, enum value_kind kind, struct cursor text)
{
	struct value *node = mem_alloc(sizeof(*node) + text.size + 1);

	*node = (struct value){ kind, builder->place, .older = builder->document->newest };
	if (text.size)
		memcpy(node->text, text.data, text.size);
	return builder->document->newest = node;
}

static int add_member(struct value *mapping, const struct value *key, const struct value *value,
		      struct error *err)
{
	struct member *member;

	if (!mapping->keys)
		mapping->keys = mem_alloc(sizeof(*mapping->keys));
	member = map_get(mapping->keys, key->text, sizeof(*member));
	if (member->value)
		return import_fail(key->place, "a key appears twice", err);
	if (strcmp(key->text, "<<") == 0 && value->kind != VALUE_MAPPING)
		return import_fail(mapping->place, "<< can merge only one mapping", err);
	member->value = value;
	return 0;
}

static int check_depth(const struct builder *builder, size_t height, struct error *err)
{
	if (builder->depth + height > DOCUMENT_DEPTH_MAX)
		return import_exceed(builder->place, DOCUMENT_DEPTH_MAX, "levels of nesting", err);
	return 0;
}

/* Puts a whole node of this height into the one around it. */
static int attach(struct builder *builder, const struct value *node, size_t height,
		  struct error *err)
{
	struct level *around = &builder->levels[builder->depth];
	struct value *parent = around->node;

	around->before.height = MAX(around->before.height, height);
	if (parent->kind == VALUE_MAPPING && !around->key) {
		around->key = node;
		return 0;
	}
	if (around->key && add_member(parent, take_pointer(&around->key), node, err) < 0)
		return -1;
	parent->items = mem_grow(parent->items, parent->count, sizeof(struct value *));
	parent->items[parent->count++] = node;
	return 0;
}

static int open_node(struct builder *builder, enum value_kind kind, struct cursor text,
		     const yaml_char_t *anchor, const yaml_char_t *tag, struct error *err)
{
	const char *name = (const char *)anchor;
	struct level *level;

	if (check_depth(builder, kind != VALUE_SCALAR, err) < 0)
		return -1;
	level = &builder->levels[++builder->depth];
	*level = (struct level){ new_node(builder, kind, text), .before = builder->total };
	builder->total.values++;
	builder->total.bytes += text.size + (tag ? strlen((const char *)tag) : 0);
	if (!name)
		return 0;
	if (strlen(name) > DOCUMENT_ANCHOR_SIZE_MAX)
		return import_exceed(builder->place, DOCUMENT_ANCHOR_SIZE_MAX,
				     "bytes in an anchor's name", err);
	if (++builder->anchor_count > DOCUMENT_ANCHORS_MAX)
		return import_exceed(builder->place, DOCUMENT_ANCHORS_MAX, "anchors", err);
	/* Tools disagree over which of the two an alias would then name. */
	if (map_find(&builder->anchors, name))
		return import_fail(builder->place, "an anchor's name appears twice", err);
	level->anchor = map_get(&builder->anchors, name, sizeof(*level->anchor));
	return 0;
}

static int close_node(struct builder *builder, struct error *err)
{
	const struct level *level = &builder->levels[builder->depth--];
	struct extent extent = { builder->total.values - level->before.values,
				 builder->total.bytes - level->before.bytes,
				 level->before.height + (level->node->kind != VALUE_SCALAR) };

	if (level->anchor)
		*level->anchor = (struct anchor){ level->anchor->key, level->node, extent };
	return attach(builder, level->node, extent.height, err);
}

static int add_alias(struct builder *builder, const yaml_char_t *name, struct error *err)
{
	const struct anchor *anchor = map_find(&builder->anchors, (const char *)name);

	if (!anchor)
		return import_fail(builder->place, "this alias has no anchor before it", err);
	if (!anchor->node)
		return import_fail(builder->place,
				   "through this alias, a value would hold or merge itself", err);
	if (++builder->aliases > DOCUMENT_ALIASES_MAX)
		return import_exceed(builder->place, DOCUMENT_ALIASES_MAX, "aliases", err);
	builder->total.values += anchor->extent.values;
	builder->total.bytes += anchor->extent.bytes;
	if (check_depth(builder, anchor->extent.height, err) < 0)
		return -1;
	return attach(builder, anchor->node, anchor->extent.height, err);
}

static int add_event(struct builder *builder, const yaml_event_t *event, struct error *err)
{
	const struct cursor none = { 0 };

	switch (event->type) {
	case YAML_SCALAR_EVENT:
		if (open_node(builder, VALUE_SCALAR,
			      cursor_of(event->data.scalar.value, event->data.scalar.length),
			      event->data.scalar.anchor, event->data.scalar.tag, err) < 0)
			return -1;
		return close_node(builder, err);
	case YAML_ALIAS_EVENT:
		return add_alias(builder, event->data.alias.anchor, err);
	case YAML_SEQUENCE_START_EVENT:
		return open_node(builder, VALUE_SEQUENCE, none, event->data.sequence_start.anchor,
				 event->data.sequence_start.tag, err);
	case YAML_MAPPING_START_EVENT:
		return open_node(builder, VALUE_MAPPING, none, event->data.mapping_start.anchor,
				 event->data.mapping_start.tag, err);
	case YAML_SEQUENCE_END_EVENT:
	case YAML_MAPPING_END_EVENT:
		return close_node(builder, err);
	case YAML_DOCUMENT_END_EVENT:
		map_free(&builder->anchors);
		return 0;
	default:
		return 0;
	}
}

/* libyaml's messages are fixed strings, which quote nothing. It has none for a lack of memory. */
static int explain_failure(const yaml_parser_t *parser, struct import_place place,
			   struct error *err)
{
	auto_free char *message = NULL;

	if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
		return import_fail((struct import_place){ place.file }, "out of memory", err);
	place.line = parser->error == YAML_READER_ERROR
			     ? 0
			     : (unsigned int)parser->problem_mark.line + 1;
	message = mem_printf("this is not valid YAML: %s", parser->problem);
	return import_fail(place, message, err);
}

static int build(struct builder *builder, yaml_parser_t *parser, struct error *err)
{
	for (;;) {
		auto_with(yaml_event_delete) yaml_event_t event = { 0 };

		if (!yaml_parser_parse(parser, &event))
			return explain_failure(parser, builder->place, err);
		if (event.type == YAML_STREAM_END_EVENT)
			return 0;
		builder->place.line = (unsigned int)event.start_mark.line + 1;
		if (add_event(builder, &event, err) < 0)
			return -1;
		if (builder->total.values > DOCUMENT_VALUES_MAX)
			return import_exceed(builder->place, DOCUMENT_VALUES_MAX,
					     "values, with aliases expanded", err);
		if (builder->total.bytes > DOCUMENT_BYTES_MAX)
			return import_exceed(builder->place, DOCUMENT_BYTES_MAX,
					     "bytes, with aliases and tags expanded", err);
	}
}

/* libyaml compares each with all before it, and gives no event until the last. */
static size_t count_directives(struct cursor text)
{
	struct cursor before;
	size_t count = 0;

	while (cursor_until(&text, '%', &before))
		count += cursor_accept(&text, "TAG");
	return count;
}

int document_load_all(struct document *document, struct import_place place, struct cursor text,
		      struct error *err)
{
	auto_with(yaml_parser_delete) yaml_parser_t parser = { 0 };
	struct builder builder = { document, place };
	int result;

	if (count_directives(text) > DOCUMENT_DIRECTIVES_MAX)
		return import_exceed(place, DOCUMENT_DIRECTIVES_MAX, "%TAG directives", err);
	mem_check(yaml_parser_initialize(&parser) ? &parser : NULL);
	yaml_parser_set_input_string(&parser, text.size ? text.data : (const uint8_t *)"",
				     text.size);
	document->documents = builder.levels[0].node =
		new_node(&builder, VALUE_SEQUENCE, cursor_of(NULL, 0));
	result = build(&builder, &parser, err);
	map_free(&builder.anchors);
	document->root = value_item(document->documents, 0);
	if (result == 0 && document->documents->count > IMPORT_CHOICES_MAX)
		return import_exceed(place, IMPORT_CHOICES_MAX, "YAML documents", err);
	return result;
}

int document_load_any(struct document *document, struct import_place place, struct cursor text,
		      struct error *err)
{
	const struct value *more;

	if (document_load_all(document, place, text, err) < 0)
		return -1;
	for (size_t i = 1; (more = value_item(document->documents, i)); i++)
		if (!is_null(more))
			return import_fail(more->place, "a second YAML document starts", err);
	return 0;
}

int document_load(struct document *document, struct import_place place, struct cursor text,
		  struct error *err)
{
	if (document_load_any(document, place, text, err) < 0)
		return -1;
	if (!document->root || document->root->kind != VALUE_MAPPING)
		return import_fail(place, "this is not a YAML mapping of keys to values", err);
	return 0;
}

void document_free(struct document *document)
{
	while (document->newest) {
		struct value *node = document->newest;

		document->newest = node->older;
		if (node->keys)
			map_free(node->keys);
		free(node->keys);
		free(node->items);
		free(node);
	}
}
