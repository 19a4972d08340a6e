/* cilium.c finds the rules that apply to a pod, and cilium_entry.c reads what each allows or
 * denies. */
#pragma once

#include "policy/import/yaml_document.h"

#define CILIUM_RULES_MAX 256

struct cilium {
	struct import *import;
	bool deny;
	struct strings lookups; /* the names that the pod may resolve; empty if no rule says */
};

/* Adds the `dns` rules of an `egress` list. */
void cilium_add_lookups(struct cilium *reader, const struct value *egress);
/* One item of `egress` or `egressDeny`. */
must_check int cilium_read_entry(struct cilium *reader, const struct value *entry,
				 struct error *err);
