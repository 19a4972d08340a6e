/* Records in the forms that spreadsheets and SIEMs take, one line each. */
#pragma once

#include "gateway/tools/log/read/filter.h"

struct export_format {
	const char *name;
	const char *line_end;
	void (*add_header)(struct buffer *out); /* may be NULL */
	void (*add_entry)(struct buffer *out, const struct parsed_record *record,
			  const struct filter_task *task);
};

extern const struct export_format export_csv, export_ecs, export_ocsf;
