/* What the host's git could write into a checkout once the workload has a new index or HEAD. */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/hooks.h"

/* The name of HEAD's object, or NULL. If `path` is not NULL, as if `file` were renamed to it. */
must_check char *git_read_head(const char *folder, const char *path, const char *file);

/* Whether a path may be an index, or decide a HEAD: any, or that of this git folder. */
bool git_may_offer(const char *path);
bool git_may_offer_to(const char *folder, const char *path);
/* Whether the host's git is in the midst of a command in this git folder. */
bool git_is_at_work(const char *folder);
/* As list_offers() in hooks.h, for one git folder and its checkout. */
void git_list_offers(const char *folder, const char *top, const char *path, const char *file,
		     struct buffer *offers);
