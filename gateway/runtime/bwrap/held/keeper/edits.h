/*
 * The calls that make, move and remove names, as the keeper makes them. Each takes places that have
 * been found but not yet admitted, and answers as the system call does.
 */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/place.h"

/* `mode` has the type. A link leads to `target`. */
int edit_make(struct caller *caller, struct place *place, mode_t mode, const char *target);
int edit_remove(struct caller *caller, struct place *place, int flags);
int edit_move(struct caller *caller, struct place *from, struct place *to, unsigned int flags);
int edit_link(struct caller *caller, struct place *from, struct place *to);
int edit_mode(struct caller *caller, struct place *place, mode_t mode);
int edit_size(struct caller *caller, struct place *place, int64_t size);
int edit_attribute(struct caller *caller, struct place *place, const char *name,
		   struct cursor value, int flags);

/*
 * Under root, whether an open file is a program that grants privilege. The kernel takes that away
 * when it is written, but not when it is changed through mmap(), or gets a wider ACL.
 */
bool edit_is_privileged(const struct caller *caller, int file);
