/* The files that outgate puts in a sandbox. */
#pragma once

#include "gateway/runtime/bwrap/view/account.h"
#include "gateway/runtime/bwrap/view/view.h"

#define INJECTED_BUNDLE "/run/outgate/ca-bundle.pem"

/* The resolver's files, the user database, ssh's settings, /sys and the stub. */
must_check int injected_files_add_basics(struct view *view, const struct account *account,
					 struct error *err);
