/*
 * The machine's settings for package managers, downloaders and shells reach the sandbox without
 * their credentials. Their folders are snapshots, so one that the host adds later stays outside.
 */
#pragma once

#include "gateway/runtime/bwrap/held/held.h"

void settings_cover(struct view *view, struct held *held, bool under_root);
