/*
 * The broker's handlers under root. What the workload writes in an id-mapped folder belongs to the
 * folder's owner, often root, so it must not make or change a program that grants privilege.
 * A wider ACL would not take that away, so such a program cannot be given attributes. The keeper
 * sees to its mode and its content (held/edits.c, held/opening.c).
 */
#pragma once

#include "gateway/runtime/sandbox/stub/call.h"

long attributes_setxattr(struct call *call);
long attributes_lsetxattr(struct call *call);
long attributes_fsetxattr(struct call *call);
