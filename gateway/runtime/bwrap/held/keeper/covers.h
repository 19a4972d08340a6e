/*
 * A mount stands on a file, not on its name, so the host's rename takes a cover away. The rules
 * refuse a write there all the same; these keep the new file from being read.
 */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/keeper.h"

/* Covers again what is bare, among the covers that `watched` is the folder of, or all for -1. */
void covers_renew(struct keeper *keeper, int watched);
