/* The user's name, address and other harmless preferences, for the sandbox's empty home. */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

/* `folder` is the git folder of the working folder's repository, or where that would be made. */
void git_supply_preferences(struct view *view, const char *home, const char *folder);
