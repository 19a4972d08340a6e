/* Where an image keeps the roots that it trusts. No file of the image is read. */
#pragma once

#include "base/memory.h"

#define ROOTS_FOUND_MAX 64

/* Adds its PEM bundles and its Java stores, as the container names them, without links. */
void roots_find(const char *root, struct strings *bundles, struct strings *stores);
