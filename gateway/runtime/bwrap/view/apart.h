/* A descriptor that only a process with other namespaces or ids can open. */
#pragma once

#include "base/error.h"

/*
 * Calls `open_it` in a short-lived fork that shares the caller's descriptors, and returns what that
 * returned: a descriptor, which is now close-on-exec, or -1 with errno. It must close all its
 * others.
 */
must_check int apart_open(int (*open_it)(const void *context), const void *context);
