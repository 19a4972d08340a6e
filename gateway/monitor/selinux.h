/* SELinux's labels, for the files that we put in a container. It takes no library of SELinux's. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define SELINUX_FOLDER "/sys/fs/selinux"

bool selinux_is_enforcing(void);

/*
 * Lets a container whose mounts have this label read the file. A file that another container reads
 * already is left with no categories, so that both can. Fails only where SELinux is enforcing.
 */
must_check int selinux_share(const char *path, const char *label, struct error *err);

/* Gives an open file the label of its folder. Fails only where SELinux is enforcing. */
must_check int selinux_inherit(int fd, int folder, struct error *err);
