/* For verify.c: what can be judged only when all of a task's pieces have been read. */
#pragma once

#include "gateway/tools/log/read/verify.h"

/* Keeps the fault that stands first. Takes `detail`. */
void verify_fail(struct verify_piece *piece, enum verify_status status, uint64_t line,
		 char *detail);

/* Sets the task's status, and says which of its pieces are listed. */
void verify_judge_task(struct verify_task *task);
