/* Memory that the monitor shares with the worker, which is given a descriptor for it. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Its size is sealed, so that the worker cannot make the monitor fault. */
must_check int shared_memory_new(size_t size, struct error *err);

/* Starts as zeros, and takes memory only as it is used. Release it with munmap(). */
must_check void *shared_memory_map(int fd, size_t size);
