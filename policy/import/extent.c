#include "policy/import/extent.h"

#include <sys/param.h>

#include "base/json.h"

#define DEPTH "levels of nesting"

struct extent {
	size_t values, bytes, height;
};

struct anchor {
	struct extent extent;
	bool closed;
};

struct measure {
	struct import_place place;
	struct extent total; /* its height is not used */
	struct level {
		struct extent before; /* the total as it began, and its highest child so far */
		struct anchor *anchor;
	} levels[EXTENT_DEPTH_MAX + 1];
	size_t depth, aliases;
	struct anchor anchors[EXTENT_ANCHORS_MAX];
	size_t anchor_count;
	json_t *names; /* of the anchors, each with its index */
};

void extent_start_parser(yaml_parser_t *parser, struct cursor text)
{
	mem_check(yaml_parser_initialize(parser) ? parser : NULL);
	yaml_parser_set_input_string(parser, text.size ? text.data : (const uint8_t *)"",
				     text.size);
}

/* libyaml's messages are fixed strings, which quote nothing. It has none for a lack of memory. */
int extent_parser_fail(const yaml_parser_t *parser, struct import_place place, struct error *err)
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

static size_t size_of(const yaml_char_t *text)
{
	return text ? strlen((const char *)text) : 0;
}

/* Counts a finished value of this height into the one around it. */
static int add_height(struct measure *measure, size_t height, struct error *err)
{
	struct extent *around = &measure->levels[measure->depth].before;

	around->height = MAX(around->height, height);
	if (measure->depth + height > EXTENT_DEPTH_MAX)
		return import_exceed(measure->place, EXTENT_DEPTH_MAX, DEPTH, err);
	return 0;
}

static int add_anchor(struct measure *measure, const yaml_char_t *name, struct anchor **anchor,
		      struct error *err)
{
	*anchor = NULL;
	if (!name)
		return 0;
	if (size_of(name) > EXTENT_ANCHOR_SIZE_MAX)
		return import_exceed(measure->place, EXTENT_ANCHOR_SIZE_MAX,
				     "bytes in an anchor's name", err);
	if (measure->anchor_count == EXTENT_ANCHORS_MAX)
		return import_exceed(measure->place, EXTENT_ANCHORS_MAX, "anchors", err);
	json_object_set_new_nocheck(measure->names, (const char *)name,
				    json_integer((json_int_t)measure->anchor_count));
	*anchor = &measure->anchors[measure->anchor_count++];
	return 0;
}

static int add_scalar(struct measure *measure, const yaml_event_t *event, struct error *err)
{
	size_t bytes = event->data.scalar.length + size_of(event->data.scalar.tag);
	struct anchor *anchor;

	if (add_anchor(measure, event->data.scalar.anchor, &anchor, err) < 0)
		return -1;
	if (anchor)
		*anchor = (struct anchor){ { 1, bytes }, true };
	measure->total.values++;
	measure->total.bytes += bytes;
	return 0;
}

static int add_alias(struct measure *measure, const yaml_char_t *name, struct error *err)
{
	const json_t *index = json_object_get(measure->names, (const char *)name);
	const struct anchor *anchor = &measure->anchors[json_integer_value(index)];

	if (!index)
		return import_fail(measure->place, "this alias has no anchor before it", err);
	if (!anchor->closed)
		return import_fail(measure->place,
				   "through this alias, a value would hold or merge itself", err);
	if (++measure->aliases > EXTENT_ALIASES_MAX)
		return import_exceed(measure->place, EXTENT_ALIASES_MAX, "aliases", err);
	measure->total.values += anchor->extent.values;
	measure->total.bytes += anchor->extent.bytes;
	return add_height(measure, anchor->extent.height, err);
}

static int open_level(struct measure *measure, const yaml_char_t *name, const yaml_char_t *tag,
		      struct error *err)
{
	struct level *level;

	if (add_height(measure, 1, err) < 0)
		return -1;
	level = &measure->levels[++measure->depth];
	level->before = measure->total;
	measure->total.values++;
	measure->total.bytes += size_of(tag);
	return add_anchor(measure, name, &level->anchor, err);
}

static int close_level(struct measure *measure, struct error *err)
{
	const struct level *level = &measure->levels[measure->depth--];
	struct extent extent = { measure->total.values - level->before.values,
				 measure->total.bytes - level->before.bytes,
				 level->before.height + 1 };

	if (level->anchor)
		*level->anchor = (struct anchor){ extent, true };
	return add_height(measure, extent.height, err);
}

static int add_event(struct measure *measure, const yaml_event_t *event, struct error *err)
{
	switch (event->type) {
	case YAML_SCALAR_EVENT:
		return add_scalar(measure, event, err);
	case YAML_ALIAS_EVENT:
		return add_alias(measure, event->data.alias.anchor, err);
	case YAML_SEQUENCE_START_EVENT:
		return open_level(measure, event->data.sequence_start.anchor,
				  event->data.sequence_start.tag, err);
	case YAML_MAPPING_START_EVENT:
		return open_level(measure, event->data.mapping_start.anchor,
				  event->data.mapping_start.tag, err);
	case YAML_SEQUENCE_END_EVENT:
	case YAML_MAPPING_END_EVENT:
		return close_level(measure, err);
	default:
		return 0;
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

int extent_check_yaml(struct import_place place, struct cursor text, struct error *err)
{
	auto_with(yaml_parser_delete) yaml_parser_t parser = { 0 };
	auto_free struct measure *measure = mem_alloc(sizeof(*measure));
	auto_json json_t *names = json_object();

	if (count_directives(text) > EXTENT_DIRECTIVES_MAX)
		return import_exceed(place, EXTENT_DIRECTIVES_MAX, "%TAG directives", err);
	measure->names = names;
	extent_start_parser(&parser, text);
	for (;;) {
		auto_with(yaml_event_delete) yaml_event_t event = { 0 };

		if (!yaml_parser_parse(&parser, &event))
			return extent_parser_fail(&parser, place, err);
		if (event.type == YAML_STREAM_END_EVENT)
			return 0;
		place.line = (unsigned int)event.start_mark.line + 1;
		measure->place = place;
		if (add_event(measure, &event, err) < 0)
			return -1;
		if (measure->total.values > EXTENT_VALUES_MAX)
			return import_exceed(place, EXTENT_VALUES_MAX,
					     "values, with aliases expanded", err);
		if (measure->total.bytes > EXTENT_BYTES_MAX)
			return import_exceed(place, EXTENT_BYTES_MAX,
					     "bytes, with aliases and tags expanded", err);
	}
}

void extent_skip_string(struct cursor *text)
{
	uint8_t byte;

	while (cursor_u8(text, &byte) && byte != '"')
		if (byte == '\\' && !cursor_skip(text, 1))
			return;
}

int extent_check_json(struct import_place place, struct cursor text, struct error *err)
{
	size_t depth = 0, values = 0;
	uint8_t byte;

	for (place.line = 1; cursor_u8(&text, &byte);) {
		bool opens = byte == '[' || byte == '{';

		if (byte == '"')
			extent_skip_string(&text);
		place.line += byte == '\n';
		depth += opens;
		depth -= depth && (byte == ']' || byte == '}');
		values += opens || byte == ',' || byte == ':';
		if (depth > EXTENT_DEPTH_MAX)
			return import_exceed(place, EXTENT_DEPTH_MAX, DEPTH, err);
		if (values > EXTENT_VALUES_MAX)
			return import_exceed(place, EXTENT_VALUES_MAX, "values", err);
	}
	return 0;
}
