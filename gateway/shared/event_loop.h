/* The event loop of a monitor or a worker. */
#pragma once

#include <event2/event.h>

#include "base/error.h"

must_check struct event_base *loop_new(struct error *err);
