/* Who runs outgate, and where it keeps things for them. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* The machine's root, as opposed to the root of a user's own namespace. */
bool dirs_is_root(void);

/* The user's folder of settings; the caller frees it. NULL if the user has no home. */
must_check char *dirs_config_folder(void);

/* Where logs go by default; the caller frees it. NULL if the user has no home. */
must_check char *dirs_log_folder(struct error *err);

/* Where running tasks live; the caller frees it. NULL for a user without XDG_RUNTIME_DIR. */
must_check char *dirs_task_folder(struct error *err);
