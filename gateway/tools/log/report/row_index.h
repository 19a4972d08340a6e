/*
 * Every record that a report covers, in about a dozen bytes each, so that the page can filter and
 * count them by itself. page/data.js reads what row_index_write() writes.
 *
 * A row refers by number to its shape (all that a filter looks at), to its detail (the rest, in
 * words) and to the labels in force. Two things give way when there is too much, and neither in a
 * task that has a finding: details are left out, and a task's later rows are folded by shape.
 */
#pragma once

#include "gateway/tools/log/report/summary.h"

/* Zeroed is empty. */
struct row_index {
	struct map tasks, shapes, details, labels, groups;
	struct index_task *current;
};

/* Takes what a summary's on_weighed is given. */
void row_index_add(struct row_index *index, const struct filter *filter,
		   const struct parsed_record *record, bool matched,
		   const struct parsed_record *counted);

/* Its place among the tasks that row_index_write() lists. */
size_t row_index_task_number(struct row_index *index, const char *task_id);

/*
 * Call it once, after summary_finish(). `tables` gets JSON, and `rows` each task's rows in turn:
 * a mask of the columns that are not zero, and then those, all in LEB128.
 */
void row_index_write(struct row_index *index, struct summary *summary, struct buffer *tables,
		     struct buffer *rows);

void row_index_free(struct row_index *index);
