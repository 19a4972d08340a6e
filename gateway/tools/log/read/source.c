/*
 * A line is normally one record. When it is not, records may still hide in it: a crash leaves a run
 * of NULs before the next one, and `cat` joins a torn line to the first of the next file. So after
 * junk the search goes on at the next RECORD_OPENING, which cannot stand inside a JSON string. The
 * depth limit of the scanner bounds how often one byte is looked at.
 */
#include "gateway/tools/log/read/source.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/memory.h"
#include "gateway/tools/log/read/json_scan.h"

#define CHUNK_SIZE 16384
#define RECORD_OPENING "{\"time\":"

static bool is_locked(int fd)
{
	if (flock(fd, LOCK_SH | LOCK_NB) < 0)
		return errno == EWOULDBLOCK;
	flock(fd, LOCK_UN);
	return false;
}

bool source_is_live(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd >= 0 && is_locked(fd);
}

static void close_file(struct source *source)
{
	if (source->file)
		gzclose(source->file);
	source->file = NULL;
}

static int open_file(struct source *source, struct error *err)
{
	int fd = strcmp(source->path, "-") == 0 ? dup(STDIN_FILENO)
						: open(source->path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(err, "cannot open %s", source->path);
	source->live |= is_locked(fd);
	source->file = mem_check(gzdopen(fd, "r"));
	source->compressed = !gzdirect(source->file);
	if (source->offset && gzseek(source->file, source->offset, SEEK_SET) < 0)
		return error_errno(err, "cannot seek in %s", source->path);
	return 0;
}

/* Adds a chunk to `pending`, or sets `drained`. */
static int read_chunk(struct source *source, struct error *err)
{
	int size, status;

	if (!source->file && open_file(source, err) < 0)
		return -1;
	size = gzread(source->file, buffer_reserve(&source->pending, CHUNK_SIZE), CHUNK_SIZE);
	gzerror(source->file, &status);
	if (status == Z_ERRNO)
		return error_errno(err, "cannot read %s", source->path);
	size = size < 0 ? 0 : size;
	source->pending.size += (size_t)size;
	source->offset += size;
	if (gzoffset(source->file) > 0)
		source->file_offset = (uint64_t)gzoffset(source->file);
	source->drained = size < CHUNK_SIZE;
	source->broken = source->drained && status != Z_OK;
	if (source->frugal || source->drained)
		close_file(source);
	return 0;
}

/* Leaves whole lines in `unread`, or at the end of the file whatever is left. */
static int refill(struct source *source, struct error *err)
{
	struct buffer *pending = &source->pending;
	const uint8_t *newline = NULL;

	while (!newline && !source->drained) {
		size_t searched;

		if (pending->size > SOURCE_LINE_MAX) {
			buffer_free(pending);
			source->overlong = true;
		}
		searched = pending->size;
		if (read_chunk(source, err) < 0)
			return -1;
		newline = memrchr(buffer_text(pending) + searched, '\n', pending->size - searched);
	}
	source->unread = cursor_of(buffer_text(pending), pending->size);
	source->torn = !newline;
	if (newline)
		source->unread.size = (size_t)(newline + 1 - source->unread.data);
	else if (source->growing && !source->compressed)
		source->unread.size = 0;
	/* The bytes stay where they are until the next buffer_reserve(). */
	pending->start += source->unread.size;
	pending->size -= source->unread.size;
	return 0;
}

/* 1 with a line in `line`, 0 at the end, or -1. */
static int next_line(struct source *source, struct error *err)
{
	if (!source->unread.size && refill(source, err) < 0)
		return -1;
	if (!source->unread.data || !cursor_split(&source->unread, '\n', &source->line))
		return 0;
	source->line_number++;
	source->blamed = false;
	cursor_skip_bom(&source->line);
	scan_space(&source->line);
	return 1;
}

static void skip_junk(struct cursor *line)
{
	const uint8_t *next =
		memmem(line->data + 1, line->size - 1, RECORD_OPENING, strlen(RECORD_OPENING));

	if (!next || !cursor_skip(line, (size_t)(next - line->data)))
		line->size = 0;
}

static enum source_item blame_line(struct source *source)
{
	source->blamed = true;
	source->overlong = false;
	return source->torn && !source->line.size ? SOURCE_TORN : SOURCE_JUNK;
}

static enum source_item finish(struct source *source)
{
	bool broken = source->broken;

	source->broken = false;
	return broken ? SOURCE_BROKEN : SOURCE_END;
}

enum source_item source_next(struct source *source, struct parsed_record *record, struct error *err)
{
	for (;;) {
		int found = source->line.size ? 1 : next_line(source, err);

		if (found <= 0)
			return found < 0 ? SOURCE_FAILED : finish(source);
		if (source->overlong)
			return blame_line(source);
		if (!source->line.size)
			continue;
		if (parsed_record_parse(record, &source->line)) {
			record->path = source->path;
			record->live = source->live;
			record->line_number = source->line_number;
			return SOURCE_ENTRY;
		}
		skip_junk(&source->line);
		if (!source->blamed)
			return blame_line(source);
	}
}

bool source_looks_like_log(struct source *source)
{
	struct error ignored;
	bool likely = read_chunk(source, &ignored) < 0;
	struct cursor rest = cursor_of(buffer_text(&source->pending), source->pending.size), line;

	cursor_skip_bom(&rest);
	while (!likely && cursor_split(&rest, '\n', &line))
		likely = cursor_accept(&line, RECORD_OPENING "\"");
	source_rewind(source);
	return likely;
}

void source_close(struct source *source)
{
	close_file(source);
	source->offset -= (z_off_t)source->pending.size;
	source->drained = false;
	source->unread = source->line = cursor_of(NULL, 0);
	buffer_free(&source->pending);
}

void source_rewind(struct source *source)
{
	source_close(source);
	*source = (struct source){ .path = source->path, .growing = source->growing };
}
