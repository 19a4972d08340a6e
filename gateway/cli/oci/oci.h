/* What the parts of `outgate oci` share. */
#pragma once

#include "gateway/options/command.h"

/* The absolute path of this program. The caller frees it. */
must_check char *oci_own_path(struct error *err);

/* --install */
must_check int oci_install(const struct args *args, struct error *err);
