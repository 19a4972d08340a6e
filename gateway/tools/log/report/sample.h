/*
 * The records that `log report --json` has room for. Where there are more, it keeps the first few
 * of each sort from each task, so that no flood pushes a rare record out. Zeroed is empty.
 */
#pragma once

#include "base/map.h"
#include "gateway/tools/log/read/parsed_record.h"

#define SAMPLE_ROWS 20000

struct sample {
	struct sample_row *rows;
	size_t count;
	uint64_t seen;
	uint64_t cutoff; /* no row of this rank or above can get in any more; 0 until it is full */
	struct map sorts;
};

void sample_add(struct sample *sample, const struct parsed_record *record);

/* [[time, task, task_id, event, verdict, destination, detail]...], in the order they came. */
must_check json_t *sample_json(struct sample *sample);

void sample_free(struct sample *sample);
