/* What `watch` shows: the questions, the tasks, and the flows and denials of one task. */
#pragma once

#include "gateway/tools/watch/roster.h"

struct view {
	struct roster roster;
	json_t *questions; /* of all tasks, by task and then by age */
	json_t *question; /* the chosen one, or NULL */
	char *task; /* the name of the chosen one, or NULL */
	bool in_tasks; /* the arrows move there */
	int question_row, task_row;
};

void view_draw(const struct view *view);
