/* What Harden-Runner and GitHub's firewall share: lists of hosts, alone or in a workflow file. */
#pragma once

#include "policy/import/yaml_document.h"

/* Where a tool is configured, and for which job. */
struct workflow_use {
	const struct value *job, *node;
	struct cursor text; /* the tool's own */
};

struct workflow {
	struct document document;
	const char *file;
	struct cursor source;
	struct workflow_use *uses;
	struct import_parts parts; /* one for each use */
};

/* Calls back for each step of a workflow or an action, or of a piece of one. */
must_check int
workflow_load(struct workflow *workflow, struct import_place place, struct cursor text,
	      void (*visit)(struct workflow *workflow, const char *name, struct workflow_use step),
	      struct error *err);
void workflow_add_use(struct workflow *workflow, const char *name, struct workflow_use use);
void workflow_free(struct workflow *workflow);

/* Whether some line begins with a key of YAML's or JSON's, which no list of hosts does. */
bool workflow_has_keys(struct cursor text);

/* Finds the lines of words that a scalar held, which libyaml does not keep. */
struct workflow_finder {
	struct import_place place;
	struct cursor rest;
};

struct workflow_finder workflow_find_from(struct cursor source, struct import_place place);
struct import_place workflow_find(struct workflow_finder *finder, struct cursor word);

/* One host, which may be written as a URL. */
must_check int workflow_add_host(struct import *import, struct import_place place,
				 struct import_dialect dialect, bool deny, struct cursor item,
				 struct error *err);
/* A file of hosts between commas, blanks or newlines. */
must_check int workflow_read_list(struct import *import, struct import_place place,
				  const struct import_dialect *dialect, struct cursor text,
				  struct error *err);
