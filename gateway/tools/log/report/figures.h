/* A summary's tables: what is added up for each task, destination, reason, status and program. */
#pragma once

#include "gateway/tools/log/report/summary.h"

void figures_count(struct summary_counts *counts, const struct parsed_record *record);

/* Counts a chosen record in every table. It is `fresh` if it is the task's first at its host. */
void figures_add(struct summary *summary, struct summary_task *task,
		 const struct parsed_record *record, bool fresh);

/* Adds up what the filter left out, and sorts the tables. The findings must have been raised. */
void figures_finish(struct summary *summary);
