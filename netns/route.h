/* Brings each end of the link up, with loopback, and gives it addresses, neighbours and routes. */
#pragma once

#include <stdbool.h>

#include "netns/layout.h"
#include "netns/link.h"

must_check int route_set_up_gateway(struct link link, const struct fence_plan *plan,
				    struct error *err);
must_check int route_set_up_sandbox(struct link link, const struct fence_plan *plan,
				    struct error *err);
