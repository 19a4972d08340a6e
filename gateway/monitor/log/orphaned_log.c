#include "gateway/monitor/log/orphaned_log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/timestamp.h"
#include "gateway/shared/log/log_record.h"

#define READ_BACK_MAX (64 << 20)
/* The largest that every reader of JSON takes exactly. */
#define NUMBER_MAX ((UINT64_C(1) << 53) - 1)
#define PIPE_PATIENCE_MS 1000

/* A quote within a value is escaped, so only the writer's own members can match. */
static void advance(struct log_position *position, const char *task_id, struct cursor line)
{
	auto_free char *mark = mem_printf(
		",\"task_id\":\"%s\",\"seq\":%" PRIu64 ",\"event\":", task_id, position->seq);
	const uint8_t *found = cursor_find(line, mark);

	if (!found)
		return;
	signature_digest(line, position->prev);
	position->seq++;
	position->ended = cursor_skip(&line, (size_t)(found - line.data) + strlen(mark)) &&
			  cursor_accept(&line, "\"end\"");
}

/* What arrived of the last write lies within so many bytes of the file's end. */
static bool read_back(const struct logfile *file, uint64_t written, struct log_position *position)
{
	auto_free char *path = mem_printf("/proc/self/fd/%d", file->fd);
	auto_close int reader = open(path, O_RDONLY | O_CLOEXEC);
	auto_buffer struct buffer bytes = { 0 };
	off_t end = lseek(reader, 0, SEEK_END);
	size_t size = MIN(written, (uint64_t)end);
	struct cursor rest, line;

	if (end < 0 || size > READ_BACK_MAX ||
	    pread(reader, buffer_reserve(&bytes, size), size, end - (off_t)size) != (ssize_t)size)
		return false;
	bytes.size = size;
	for (rest = buffer_view(&bytes); cursor_until(&rest, '\n', &line);)
		advance(position, file->task_id, line);
	/* Nothing left the sandbox on the strength of a record that was not written whole. */
	return !rest.size || ftruncate(file->fd, end - (off_t)rest.size) == 0;
}

bool orphaned_log_settle(const struct logfile *file, const struct log_progress *progress,
			 struct log_position *position)
{
	uint64_t writing = progress->writing;

	*position = progress->positions[progress->current != 0];
	if (writing && (!file->place || !read_back(file, writing, position)))
		return false;
	return position->seq && position->seq <= NUMBER_MAX && !position->ended;
}

static void add_totals(struct record *record, const struct log_progress *progress)
{
	auto_record struct record totals = { 0 };

	record_number(&totals, "allowed", MIN(progress->allowed, NUMBER_MAX));
	record_number(&totals, "denied", MIN(progress->denied, NUMBER_MAX));
	record_number(&totals, "flows", MIN(progress->flows, NUMBER_MAX));
	record_number(&totals, "sent", MIN(progress->sent, NUMBER_MAX));
	record_number(&totals, "received", MIN(progress->received, NUMBER_MAX));
	record_object(record, "totals", &totals);
}

json_t *orphaned_log_end(const struct logfile *file, const char *task,
			 const struct log_progress *progress, const struct log_position *position,
			 EVP_PKEY *key)
{
	uint8_t digest[SIGNATURE_DIGEST_SIZE], signature[SIGNATURE_SIZE];
	struct pollfd room = { file->fd, POLLOUT };
	auto_record struct record line = { 0 };

	record_text(&line, "time", timestamp_format(timestamp_now()).text);
	record_text(&line, "task", task);
	record_text(&line, "task_id", file->task_id);
	record_number(&line, "seq", position->seq);
	record_text(&line, "event", "end");
	add_totals(&line, progress);
	record_text(&line, "cause", "failure");
	record_hex(&line, "prev", cursor_of(position->prev, sizeof(position->prev)));
	line.members.memory[0] = '{';
	signature_digest(buffer_view(&line.members), digest);
	if (key && signature_make(key, file->task_id, digest, signature))
		record_hex(&line, "signature", cursor_of(signature, sizeof(signature)));
	buffer_add_text(&line.members, "}\n");
	/* The line is shorter than PIPE_BUF, so a pipe with any room takes it at once. */
	if (TEMP_FAILURE_RETRY(poll(&room, 1, PIPE_PATIENCE_MS)) != 1 ||
	    file_write_all(file->fd, buffer_view(&line.members)) < 0)
		return NULL;
	return json_loads(buffer_text(&line.members), 0, NULL);
}
