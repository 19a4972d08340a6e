/* The file at /run/outgate/options: lines of --task, --label or --publish, or comments. */
#pragma once

#include "base/cursor.h"
#include "base/memory.h"

#define OCI_OPTIONS_SIZE_MAX (128 << 10)

/* Adds a word of the form --OPTION=VALUE for each line. `path` names the file in a message. */
must_check int oci_options_parse(struct cursor text, const char *path, struct strings *words,
				 struct error *err);
