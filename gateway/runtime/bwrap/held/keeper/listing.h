/* getdents64(), which must leave out the ghosts and give each copy its own type. */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/caller.h"

/* Ends the call, unless it returns -1. */
int listing_serve(struct caller *caller, int fd, uint64_t address, size_t size);
