/*
 * Time order is a merge through a heap of files, keyed by the time of each one's next record.
 *
 * A file enters the heap asleep: its first time is known, but it holds no memory and no descriptor.
 * It wakes when it reaches the top, and lets go of all at its end. So memory grows with the number
 * of tasks that ran at the same moment, and never with records. Files that wake beyond
 * OPEN_FILES_MAX hold a descriptor only while they read.
 */
#include "gateway/log/read/read.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/units.h"
#include "gateway/log/read/files.h"

#define OPEN_FILES_MAX 4096
#define SPARE_DESCRIPTORS 16
#define FOLLOW_INTERVAL_MS 250
/* A large folder is looked over less often. */
#define FOLLOW_FILES_PER_MS 10
#define PROGRESS_AFTER_MS 500
#define PROGRESS_INTERVAL_MS 100

struct pass {
	struct log_reader *reader;
	struct map files;
	struct log_file **heap;
	size_t heap_size, awake, awake_max;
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

/* Puts the file's next record in its head. False at its end. */
static bool advance(struct pass *pass, struct log_file *file)
{
	struct error *err = &pass->failure;
	enum source_item item;

	do {
		uint64_t before = file->source.file_offset;

		item = source_next(&file->source, file->head, err);
		pass->bytes_read += file->source.file_offset - before;
		if (item != SOURCE_ENTRY && item != SOURCE_END)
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
	entry_free(file->head);
	free(take_pointer(&file->head));
}

/* The time of the next record of a sleeping file, from a second reading that reports nothing. */
static int64_t peek(const struct log_file *file)
{
	auto_with(source_close) struct source source = { .path = file->path,
							 .offset = file->source.offset };
	auto_with(entry_free) struct entry entry = { 0 };
	enum source_item item = SOURCE_JUNK;
	struct error ignored;

	while (item == SOURCE_JUNK && !file->stream)
		item = source_next(&source, &entry, &ignored);
	return item == SOURCE_ENTRY ? entry.time : 0;
}

static bool is_earlier(const struct log_file *a, const struct log_file *b)
{
	return a->time != b->time ? a->time < b->time : a->rank < b->rank;
}

static void sift_down(struct pass *pass, size_t at)
{
	struct log_file **heap = pass->heap, *file = heap[at];

	for (size_t child; (child = 2 * at + 1) < pass->heap_size; at = child) {
		if (child + 1 < pass->heap_size && is_earlier(heap[child + 1], heap[child]))
			child++;
		if (!is_earlier(heap[child], file))
			break;
		heap[at] = heap[child];
	}
	heap[at] = file;
}

static void fill_heap(struct pass *pass)
{
	pass->heap = mem_resize(pass->heap, pass->files.count + 1, sizeof(struct log_file *));
	for (size_t i = 0; i < pass->files.count; i++) {
		struct log_file *file = pass->files.items[i];

		if (!file->due)
			continue;
		file->due = false;
		file->time = pass->reader->order == LOG_BY_FILE ? 0 : peek(file);
		pass->bytes_in_all += file->size;
		pass->heap[pass->heap_size++] = file;
	}
	for (size_t i = pass->heap_size / 2; i--;)
		sift_down(pass, i);
}

/* Hands over the earliest record, or wakes the file that has it. */
static void step(struct pass *pass)
{
	struct log_reader *reader = pass->reader;
	struct log_file *file = pass->heap[0];

	if (file->head) {
		if (++reader->tally.records % 1024 == 0)
			show_progress(pass);
		reader->tally.newest_format =
			MAX(reader->tally.newest_format, file->head->number[FIELD_FORMAT]);
		reader->on_entry(reader->context, file->head);
	} else {
		wake(pass, file);
	}
	if (!advance(pass, file)) {
		put_to_sleep(pass, file);
		pass->heap[0] = pass->heap[--pass->heap_size];
		if (reader->on_file_end)
			reader->on_file_end(reader->context, file->path);
	}
	if (reader->order == LOG_BY_FILE)
		file->time = 0;
	sift_down(pass, 0);
}

static void read_due_files(struct pass *pass)
{
	fill_heap(pass);
	while (pass->heap_size && !pass->reader->stop)
		step(pass);
	while (pass->heap_size)
		put_to_sleep(pass, pass->heap[--pass->heap_size]);
	log_clear_progress(pass->reader);
	pass->progress_due_ms = 0;
}

/* A file that goes away is no reason to stop, and a gzipped one that appears is old news. */
static void follow(struct pass *pass, const struct strings *paths)
{
	struct log_reader *reader = pass->reader;
	struct log_tally uncounted = { 0 };
	struct error ignored;

	if (reader->on_idle)
		reader->on_idle(reader->context);
	poll(NULL, 0, FOLLOW_INTERVAL_MS + (int)(pass->files.count / FOLLOW_FILES_PER_MS));
	for (size_t i = 0; i < MAX(paths->count, 1); i++) {
		struct strings one =
			paths->count ? (struct strings){ paths->items + i, 1 } : *paths;

		if (log_files_find(&pass->files, &one, &uncounted, &ignored) < 0)
			continue;
	}
	for (size_t i = 0; i < pass->files.count; i++) {
		struct log_file *file = pass->files.items[i];
		const char *suffix = strrchr(file->path, '.');

		file->due &= !file->stream && !(suffix && strcmp(suffix, ".gz") == 0);
	}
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
	struct pass pass = { .reader = reader, .awake_max = count_usable_descriptors() };
	int result;

	if (reader->progress && isatty(STDERR_FILENO))
		pass.progress_due_ms = units_now_ms() + PROGRESS_AFTER_MS;
	result = log_files_find(&pass.files, paths, &reader->tally, err);
	if (result == 0)
		read_due_files(&pass);
	while (result == 0 && reader->order == LOG_FOLLOW && !reader->stop)
		follow(&pass, paths);
	log_files_free(&pass.files);
	free(pass.heap);
	return result;
}
