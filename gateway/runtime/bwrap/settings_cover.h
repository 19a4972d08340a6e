/*
 * The machine's settings for package managers, downloaders and shells reach the sandbox without
 * their credentials. A file that holds none is left as it is, and costs no mount.
 */
#pragma once

#include "gateway/runtime/bwrap/held/held.h"

void settings_cover(struct view *view, struct held *held, bool under_root);
