/* The system calls that a workload may not make. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Writes the program for bubblewrap's --seccomp to an empty file, and rewinds that. */
must_check int filter_write(int file, bool under_root, struct error *err);
