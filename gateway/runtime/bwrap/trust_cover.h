/* Puts the task's CA wherever a program in the sandbox looks for roots (../trust_store.h). */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

/* Does nothing for an empty bundle. `variables` is the command's whole environment so far. */
void trust_cover(struct view *view, const char *home, struct cursor bundle,
		 struct strings *variables);
