/*
 * The broker's handlers under root. What the workload writes in an id-mapped folder belongs to the
 * folder's owner, often root, so it must not make or change a program that grants privilege:
 *
 * - Only a folder can be given the setuid or setgid bit.
 * - The kernel takes a program's privilege away when it is written, but not when it is changed
 *   through mmap(), or gets a wider ACL. So it cannot be opened with O_RDWR, nor be given
 * attributes.
 *
 * The standard streams are root's too, so the kernel would not open /dev/stdout. The caller gets a
 * copy of its descriptor.
 */
#pragma once

#include "gateway/runtime/sandbox/stub/call.h"

long files_open(struct call *call);
long files_creat(struct call *call);
long files_openat(struct call *call);
long files_openat2(struct call *call);

long files_chmod(struct call *call);
long files_fchmod(struct call *call);
long files_fchmodat(struct call *call);
long files_fchmodat2(struct call *call);

long files_setxattr(struct call *call);
long files_lsetxattr(struct call *call);
long files_fsetxattr(struct call *call);
