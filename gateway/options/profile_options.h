/* --profile, and the options that it is mostly used for. */
#pragma once

#include "gateway/options/command.h"

extern const struct option_set options_profile;

/*
 * Makes `merged` the command line with its profile's options and statements beneath it, and adds to
 * `files` those that the profile was read from or has read. Free both either way.
 */
must_check int options_load_profile(const struct args *given, struct args *merged,
				    struct strings *files, struct error *err);
