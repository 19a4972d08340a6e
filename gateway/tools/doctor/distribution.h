/* How this machine's distribution installs things, by os-release(5). */
#pragma once

#include "base/error.h"

/* "run `dnf install bubblewrap` as root", or on an unknown system "install the package bubblewrap".
 */
must_check char *distribution_install(const char *package);

/* The package that has the running kernel's less common modules, or NULL if none is apart. */
const char *distribution_modules(void);
