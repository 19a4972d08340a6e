/* Keeps workloads and profiles apart. */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

/*
 * Refuses the task if its workload could have chosen one of `files`, which its profile is made of.
 * Then locks every profile, and every place where one could be planted for a later task.
 */
must_check int profile_cover(struct view *view, const struct strings *files,
			     const struct strings *homes, struct error *err);
