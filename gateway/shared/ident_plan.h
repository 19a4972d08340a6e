/* All that the ident process starts with. */
#pragma once

#include <sys/stat.h>

#include "gateway/shared/ident_protocol.h"
#include "netns/layout.h"

struct ident_plan {
	int worker;
	ino_t netns; /* the sandbox's, by number: a descriptor would keep it alive */
	bool has_stub; /* its first process makes socket calls for the others */
	pid_t monitor;
	struct fence_hold hold;
};

/* In a fork of the monitor. */
_Noreturn void ident_main(const struct ident_plan *plan);
