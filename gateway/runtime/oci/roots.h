/* Where an image keeps the roots that it trusts. No file of the image is read. */
#pragma once

#include "base/memory.h"

#define ROOTS_FOUND_MAX 64

/* Adds its PEM bundles and its Java stores, as the container names them, without links. */
void roots_find(const char *root, struct strings *bundles, struct strings *stores);

/* Likewise TRUST_ANCHORS, if a mount point can be made there; or NULL. The caller frees it. */
must_check char *roots_find_anchors(const char *root);
