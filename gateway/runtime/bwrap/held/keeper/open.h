/* open() in all its forms, as the keeper makes it. */
#pragma once

#include <linux/openat2.h>

#include "gateway/runtime/bwrap/held/keeper/place.h"

/* Ends the call, unless it returns -1. `strict` is for openat2(), whose flags lie in memory. */
int opening_serve(struct caller *caller, int base, const char *path, struct open_how how,
		  bool strict);
