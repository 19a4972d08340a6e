/* Brings each end of the link up, with loopback, and gives it addresses, neighbours and routes. */
#pragma once

#include <stdbool.h>

#include "netns/link.h"

must_check int route_set_up_gateway(struct link link, bool tap, struct error *err);
must_check int route_set_up_sandbox(struct link link, struct error *err);
