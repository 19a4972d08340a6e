/*
 * Measures YAML and JSON before a library builds it in memory. libyaml's time grows with the square
 * of the depth and of the anchors, and a few aliases can stand for more values than memory holds.
 */
#pragma once

#include <yaml.h>

#include "policy/import/reader.h"

/* An alias counts as all that it stands for. */
#define EXTENT_DEPTH_MAX 64
#define EXTENT_VALUES_MAX 500000
#define EXTENT_BYTES_MAX (64 << 20)

#define EXTENT_ANCHORS_MAX 1024
#define EXTENT_ANCHOR_SIZE_MAX 128
#define EXTENT_ALIASES_MAX 50000
#define EXTENT_DIRECTIVES_MAX 64 /* %TAG */

/* Each fails where the text first passes a limit. The first also fails if it is not YAML. */
must_check int extent_check_yaml(struct import_place place, struct cursor text, struct error *err);
must_check int extent_check_json(struct import_place place, struct cursor text, struct error *err);

/* Consumes a JSON string from after its opening quote. */
void extent_skip_string(struct cursor *text);

void extent_start_parser(yaml_parser_t *parser, struct cursor text);
/* Sets the error for a parser that has failed. */
must_check int extent_parser_fail(const yaml_parser_t *parser, struct import_place place,
				  struct error *err);
