/* Keeps the workload of `run` from the files that steer or record tasks. */
#pragma once

#include "gateway/runtime/sandbox/view.h"
#include "gateway/task/steering.h"

must_check int steering_cover(struct view *view, const struct steering *steering,
			      struct error *err);
