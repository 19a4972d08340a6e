/* One log file, gzipped or not, as a stream of records and damage. */
#pragma once

#include <zlib.h>

#include "gateway/tools/log/read/parsed_record.h"

/* Above the `start` record of the largest policy. A longer line is damage. */
#define SOURCE_LINE_MAX (128 << 20)

enum source_item {
	SOURCE_ENTRY,
	SOURCE_JUNK, /* bytes that are no record; once a line */
	SOURCE_TORN, /* the same, in a last line that has no newline */
	SOURCE_BROKEN, /* the gzip data is cut or corrupt; nothing follows */
	SOURCE_FAILED, /* the file cannot be read, and err says why; nothing follows */
	SOURCE_END,
};

/* Zeroed, with a path, is at the start of the file. */
struct source {
	const char *path;
	bool growing; /* a last line without its newline is left for later */
	bool frugal; /* holds no descriptor between reads */
	bool compressed, live;
	uint64_t line_number;
	uint64_t file_offset; /* for showing progress */

	gzFile file;
	z_off_t offset; /* of the end of `pending`, after unpacking */
	struct buffer pending;
	struct cursor unread, line; /* of `pending`: whole lines to come, the rest of this one */
	bool drained, broken, torn, blamed, overlong;
};

/* Whether a task is writing to the file now: it holds a lock on it for its life. */
bool source_is_live(const char *path);

/* entry is valid until the next call. */
enum source_item source_next(struct source *source, struct parsed_record *record,
			     struct error *err);

/* Whether one of its first lines opens like a record. Call it before source_next(). */
bool source_looks_like_log(struct source *source);

/* Frees all. After SOURCE_END, source_next() then reads what the file has gained since. */
void source_close(struct source *source);
/* Frees all, and goes back to the start. */
void source_rewind(struct source *source);
