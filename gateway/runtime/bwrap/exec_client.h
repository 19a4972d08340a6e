/* The caller's part in `outgate exec` (stub/sessions.h): it copies the streams, and passes signals.
 */
#pragma once

#include "base/memory.h"

/*
 * Returns the command's status, or -1 if it did not run to its end here. `err` says why, and also
 * if the status is that of a command which died with its task.
 */
must_check int exec_client_run(const char *task, char *const *words, struct error *err);
