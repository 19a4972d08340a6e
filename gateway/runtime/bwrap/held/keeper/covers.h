/*
 * A mount stands on a file, not on its name, so the host's rename takes a cover away. The rules
 * refuse a write there all the same; these keep the new file from being read.
 */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/keeper.h"

/* Whether what lies under a cover would tell the workload something. */
bool cover_hides(const struct keeper *keeper, const struct cover *cover);

/* Whether all the covers in a file or a folder stand. */
bool covers_stand(const struct keeper *keeper, const char *path);

/* Covers again what is bare, among the covers that `watched` is the folder of, or all for -1. */
void covers_renew(struct keeper *keeper, int watched);

/*
 * Without the screen, only a mount closes the pieces that rotation makes of a log. Covers them, in
 * the folders that have changed. Returns a timeout for poll().
 */
int covers_search(struct keeper *keeper);
