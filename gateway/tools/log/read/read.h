/*
 * Reads logs: files, gzipped or not, and folders to any depth. Damage hides nothing: reading goes
 * on past a bad line or a bad file, and the tally says what was read and what was not.
 *
 *	struct log_reader reader = { .on_entry = count_it, .context = &counts };
 *
 *	if (log_read(&reader, &args->operands, &err) < 0) ...
 *	cli_message("%s", log_tally_format(&reader.tally).text);
 *	if (log_tally_check(&reader.tally, &err) < 0) ...
 */
#pragma once

#include "base/memory.h"
#include "gateway/tools/log/read/source.h"

/* Of the files that a server of metrics keeps among the logs. They are not counted at all. */
#define LOG_METRICS_PREFIX ".metrics-"

struct log_tally {
	uint64_t files, records;
	uint64_t repeats; /* of those records, the ones that had come before and were dropped */
	uint64_t late; /* those that came too far from their place to be put in order */
	uint64_t skipped_lines; /* a cut or corrupt gzip stream counts as one */
	uint64_t unreadable_files;
	uint64_t other_files; /* in a folder, neither named .jsonl nor opening like a log */
	uint64_t newest_format;
	struct error first_skipped, first_unreadable;
};

enum log_order {
	LOG_BY_FILE, /* one file after another, by path, with each record as it stands */
	LOG_BY_TIME, /* merged, with each task's records once and in the order of `seq` */
	LOG_FOLLOW, /* by time, and then for ever as files grow and appear */
};

/* Only on_entry is required. Paths given to the callbacks last until log_read() returns. */
struct log_reader {
	void (*on_entry)(void *context, const struct parsed_record *record);
	/* `item` is SOURCE_JUNK, SOURCE_TORN, SOURCE_BROKEN or SOURCE_FAILED. */
	void (*on_damage)(void *context, const char *path, uint64_t line, enum source_item item);
	/* After the last record of a file. */
	void (*on_file_end)(void *context, const char *path);
	/* Under LOG_FOLLOW, whenever all there is has been read. */
	void (*on_idle)(void *context);
	/* Each record as it stands in its file, before any is dropped or put in order. */
	void (*on_line)(void *context, const struct parsed_record *record);
	/* Under LOG_FOLLOW, takes the place of sleeping for that long. */
	void (*on_wait)(void *context, int milliseconds);
	void *context;
	enum log_order order;
	bool progress; /* a long read shows how far it is, if standard error is a terminal */
	/* Bounds memory: files that have gone are forgotten with their paths; see sequencer.h too.
	 */
	bool forgets;
	bool stop; /* a callback may set it */
	struct log_tally tally;
	bool progress_shown;
};

/*
 * No paths mean the default folder, and "-" is standard input. A file is read once, however many
 * names it has. Fails, before any callback, if one of `paths` does not exist.
 */
must_check int log_read(struct log_reader *reader, const struct strings *paths, struct error *err);

/* "read 1200 records in 3 files; skipped 2 lines, the first at a.jsonl:17" */
struct error log_tally_format(const struct log_tally *tally);

/* Fails if a file could not be read or has a later format, or if there was no record at all. */
must_check int log_tally_check(const struct log_tally *tally, struct error *err);

/* { files, records, skipped_lines, unreadable_files, other_files } */
must_check json_t *log_tally_json(const struct log_tally *tally);

/* For a callback that is about to print to the same terminal. */
void log_clear_progress(struct log_reader *reader);

/* "" or "s" */
static inline const char *log_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
