/* What the dialler starts with. */
#pragma once

#include <sys/types.h>

#include "gateway/shared/inbound_ways.h"
#include "gateway/shared/pod.h"
#include "policy/judge.h"

#include "policy/terms/ports.h"

/* Of a dialler that leads into the sandbox, and nowhere else. */
struct dialler_inward {
	enum inbound_side side;
	struct ports ports; /* those that are published */
	/* For a pod, in place of those two. An order's address is then the client's: pod_call.c. */
	const struct fence_addresses *pod;
	struct ip_range pool;
};

struct dialler_plan {
	struct judge judge;
	struct destination upstream_proxy; /* with port 0 if there is none */
	pid_t monitor;
	int channel, worker;
	const struct dialler_inward *inward; /* or NULL. Its namespace comes with MESSAGE_START. */
	const struct pod *pod; /* or NULL. The way out is then its side namespace. */
};

/* In a fork of the monitor that is still in the uplink's network namespace. */
_Noreturn void dialler_main(const struct dialler_plan *plan);
