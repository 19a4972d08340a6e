/*
 * All that the filters of read/filter.h look at in a record, but for its task, labels and time.
 * With it page/view.js chooses the records that `log show` would, without knowing their fields.
 */
#pragma once

#include "gateway/tools/log/read/filter.h"

/*
 * Appends a JSON array, whose members page/data.js names. `flows` are the task's. A record that is
 * not `listed` has bytes that count, but `log show` would not print it.
 */
void shape_add(struct buffer *out, const struct flows *flows, const struct parsed_record *record,
	       bool listed);

/* Must be shown each of the task's records, after shape_add(). */
void shape_follow(struct flows *flows, const struct parsed_record *record);
