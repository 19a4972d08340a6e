/* Builds the object that spawn.h describes, and writes the files that it names. */
#pragma once

#include "gateway/monitor/task.h"

/* After task_open(): adds resolv_conf and env, and the CA's files, which are still empty. */
must_check int spawn_answer_add_supplies(json_t *answer, const struct task *task,
					 struct error *err);

/* After task_start(): adds netns, userns and tap, by the link's kind, and fills the CA's files. */
must_check int spawn_answer_add_fence(json_t *answer, const struct task *task, int kind,
				      struct error *err);
