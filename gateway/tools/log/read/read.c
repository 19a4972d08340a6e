/*
 * Time order is a merge through a heap of files, keyed by the time of each one's next record.
 *
 * A file enters the heap asleep: its first time is known, but it holds no memory and no descriptor.
 * It wakes when it reaches the top, and lets go of all at its end. So memory grows with the number
 * of tasks that ran at the same moment, and not with what the files hold. Files that wake beyond
 * OPEN_FILES_MAX hold a descriptor only while they read.
 */
#include "gateway/tools/log/read/read.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "gateway/tools/log/read/files.h"
#include "gateway/tools/log/read/sequencer.h"

#define OPEN_FILES_MAX 4096
#define SPARE_DESCRIPTORS 16
#define FOLLOW_INTERVAL_MS 250
/* A large folder is looked over less often. */
#define FOLLOW_FILES_PER_MS 10
/* Rounds for which a follower waits for a missing record. */
#define FOLLOW_WAITS 8
#define PROGRESS_AFTER_MS 500
#define PROGRESS_INTERVAL_MS 100

struct pass {
	struct log_reader *reader;
	struct map files;
	struct heap heap;
	struct sequencer sequencer;
	uint64_t held_before[FOLLOW_WAITS]; /* sequencer.arrivals in the last rounds */
	size_t rounds, awake, awake_max;
	int64_t began;
	uint64_t bytes_read, bytes_in_all;
	uint64_t progress_due_ms; /* 0 for never */
	struct error failure;
};

static void show_progress(struct pass *pass)
{
	if (!pass->progress_due_ms || units_now_ms() < pass->progress_due_ms)
		return;
	pass->progress_due_ms = units_now_ms() + PROGRESS_INTERVAL_MS;
	pass->reader->progress_shown = true;
	fprintf(stderr, "\033[Koutgate: reading, %" PRIu64 " records", pass->reader->tally.records);
	if (pass->bytes_in_all)
		fprintf(stderr, ", %" PRIu64 "%%",
			MIN(pass->bytes_read * 100 / pass->bytes_in_all, 100));
	fputc('\r', stderr);
}

void log_clear_progress(struct log_reader *reader)
{
	if (reader->progress_shown)
		fputs("\033[K", stderr);
	reader->progress_shown = false;
}

static void note_damage(struct log_reader *reader, const struct source *source,
			enum source_item item, const struct error *err)
{
	struct log_tally *tally = &reader->tally;
	uint64_t line = source->line_number + (item == SOURCE_BROKEN);

	if (item == SOURCE_FAILED && !tally->unreadable_files++)
		tally->first_unreadable = *err;
	if (item != SOURCE_FAILED && !tally->skipped_lines++)
		error_format(&tally->first_skipped, "%s:%" PRIu64 "%s", source->path, line,
			     item == SOURCE_BROKEN ? " (the gzip data is cut or corrupt)" : "");
	if (reader->on_damage)
		reader->on_damage(reader->context, source->path, line, item);
}

/* To a follower, a gzipped file that breaks off is still being written. */
static bool is_unfinished(const struct pass *pass, const struct log_file *file,
			  enum source_item item)
{
	return pass->rounds && file->source.compressed &&
	       (item == SOURCE_BROKEN || item == SOURCE_TORN);
}

/* Puts the file's next record in its head. False at its end. */
static bool advance(struct pass *pass, struct log_file *file)
{
	struct error *err = &pass->failure;
	enum source_item item;

	do {
		uint64_t before = file->source.file_offset;

		item = source_next(&file->source, file->head, err);
		pass->bytes_read += file->source.file_offset - before;
		if (item != SOURCE_ENTRY && item != SOURCE_END && !is_unfinished(pass, file, item))
			note_damage(pass->reader, &file->source, item, err);
	} while (item != SOURCE_ENTRY && item != SOURCE_END && item != SOURCE_FAILED);
	file->time = file->head->time;
	return item == SOURCE_ENTRY;
}

static void wake(struct pass *pass, struct log_file *file)
{
	file->head = mem_alloc(sizeof(*file->head));
	file->source.growing = pass->reader->order == LOG_FOLLOW && !file->stream;
	file->source.frugal = ++pass->awake > pass->awake_max && !file->stream;
}

static void put_to_sleep(struct pass *pass, struct log_file *file)
{
	if (!file->head)
		return;
	pass->awake--;
	source_close(&file->source);
	parsed_record_free(file->head);
	free(take_pointer(&file->head));
}

/* The time of the next record of a sleeping file, from a second reading that reports nothing. */
static int64_t peek(const struct log_file *file)
{
	auto_with(source_close) struct source source = { .path = file->path,
							 .offset = file->source.offset };
	auto_with(parsed_record_free) struct parsed_record record = { 0 };
	enum source_item item = SOURCE_JUNK;
	struct error ignored;

	while (item == SOURCE_JUNK && !file->stream)
		item = source_next(&source, &record, &ignored);
	return item == SOURCE_ENTRY ? record.time : 0;
}

static bool is_earlier(const void *left, const void *right)
{
	const struct log_file *a = left, *b = right;

	return a->time != b->time ? a->time < b->time : a->rank < b->rank;
}

static void fill_heap(struct pass *pass)
{
	for (size_t i = 0; i < pass->files.count; i++) {
		struct log_file *file = pass->files.items[i];

		if (!file->due)
			continue;
		file->due = false;
		file->time = pass->reader->order == LOG_BY_FILE ? 0 : peek(file);
		pass->bytes_in_all += file->size;
		heap_push(&pass->heap, file);
	}
}

static void deliver(void *context, const struct parsed_record *record)
{
	struct log_reader *reader = context;

	if (!reader->stop)
		reader->on_entry(reader->context, record);
}

static void take_record(struct pass *pass, const struct parsed_record *record)
{
	struct log_reader *reader = pass->reader;

	if (++reader->tally.records % 1024 == 0)
		show_progress(pass);
	reader->tally.newest_format =
		MAX(reader->tally.newest_format, record->number[FIELD_FORMAT]);
	if (reader->on_line)
		reader->on_line(reader->context, record);
	if (reader->order == LOG_BY_FILE)
		deliver(reader, record);
	else
		sequencer_add(&pass->sequencer, record);
}

/* Takes the earliest record, or wakes the file that has it. */
static void step(struct pass *pass)
{
	struct log_reader *reader = pass->reader;
	struct log_file *file = pass->heap.items[0];

	if (file->head)
		take_record(pass, file->head);
	else
		wake(pass, file);
	if (advance(pass, file)) {
		if (reader->order == LOG_BY_FILE)
			file->time = 0;
		heap_settle(&pass->heap);
		return;
	}
	put_to_sleep(pass, heap_pop(&pass->heap));
	/* It was renamed as it was opened, or ends in half a line: a follower looks again. */
	if (!file->source.compressed && (uint64_t)file->source.offset < file->size)
		file->changed = 0;
	if (reader->on_file_end)
		reader->on_file_end(reader->context, file->path);
}

/* In the first round nothing more is waited for. */
static void read_due_files(struct pass *pass)
{
	uint64_t *held_before = &pass->held_before[pass->rounds % FOLLOW_WAITS];
	struct log_reader *reader = pass->reader;

	fill_heap(pass);
	while (pass->heap.count && !reader->stop)
		step(pass);
	while (pass->heap.count)
		put_to_sleep(pass, heap_pop(&pass->heap));
	sequencer_release(&pass->sequencer, pass->rounds++ ? *held_before : UINT64_MAX);
	*held_before = pass->sequencer.arrivals;
	reader->tally.repeats = pass->sequencer.repeats;
	reader->tally.late = pass->sequencer.late;
	log_clear_progress(reader);
	pass->progress_due_ms = 0;
}

static void follow(struct pass *pass, const struct strings *paths)
{
	struct log_reader *reader = pass->reader;
	int pause_ms = FOLLOW_INTERVAL_MS + (int)(pass->files.count / FOLLOW_FILES_PER_MS);

	if (reader->on_idle)
		reader->on_idle(reader->context);
	if (reader->on_wait)
		reader->on_wait(reader->context, pause_ms);
	else
		poll(NULL, 0, pause_ms);
	/* A record that is held points to its file's path. */
	if (reader->forgets && !pass->sequencer.held.count)
		log_files_forget(&pass->files, FOLLOW_WAITS);
	log_files_refresh(&pass->files, paths, pass->began);
	read_due_files(pass);
}

static size_t count_usable_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur < SPARE_DESCRIPTORS)
		return 0;
	return MIN(limit.rlim_cur - SPARE_DESCRIPTORS, OPEN_FILES_MAX);
}

int log_read(struct log_reader *reader, const struct strings *paths, struct error *err)
{
	struct pass pass = { .reader = reader,
			     .heap.precedes = is_earlier,
			     .sequencer = { deliver, reader, reader->forgets },
			     .awake_max = count_usable_descriptors(),
			     .began = timestamp_now() };
	int result;

	if (reader->progress && isatty(STDERR_FILENO))
		pass.progress_due_ms = units_now_ms() + PROGRESS_AFTER_MS;
	result = log_files_find(&pass.files, paths, &reader->tally, err);
	if (result == 0 && reader->order == LOG_FOLLOW)
		log_files_note_openings(&pass.files);
	if (result == 0)
		read_due_files(&pass);
	while (result == 0 && reader->order == LOG_FOLLOW && !reader->stop)
		follow(&pass, paths);
	log_files_free(&pass.files);
	heap_free(&pass.heap);
	sequencer_free(&pass.sequencer);
	return result;
}
