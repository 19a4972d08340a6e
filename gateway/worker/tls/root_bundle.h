/*
 * The roots. A task that inspects nothing seldom needs them, and the worker can open no file once
 * it is confined. So the machine's bundle is mapped at the start, which reads none of it, and is
 * copied when it is first needed.
 */
#pragma once

#include "base/buffer.h"

struct bundle {
	struct cursor mapped; /* empty if the machine has none. Never read it directly. */
	struct cursor extra; /* from --upstream-ca */
};

/* Maps the first of `paths`, which end with NULL, that can be opened. */
void bundle_map(struct bundle *bundle, const char *const *paths);

/* Appends all the roots as PEM. False if the worker is out of descriptors. */
must_check bool bundle_read(const struct bundle *bundle, struct buffer *pem);
