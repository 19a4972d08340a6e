/* Keeps the workload of `run` from the files that steer or record tasks. */
#pragma once

#include "gateway/monitor/steering_files.h"
#include "gateway/runtime/bwrap/view/view.h"

must_check int steering_cover(struct view *view, const struct steering *steering,
			      struct error *err);
