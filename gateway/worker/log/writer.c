#include "gateway/worker/log/writer.h"

#include "base/memory.h"

/* A turn that queues more than this writes early. */
#define QUEUE_MAX 65536

struct log {
	struct log_plan plan;
	struct log_output output;
	struct record identity;
	struct buffer queue;
	struct event *turn_end;
	uint64_t seq, size, limit;
	uint8_t prev[SIGNATURE_DIGEST_SIZE];
	int error;
	bool full, reported, ended;

	/* The last second that was formatted, since most records share it. */
	time_t second;
	char stamp[sizeof("2026-12-25T17:03:11.482113Z")];
};

static int write_queue(struct log *log)
{
	struct log_progress *progress = log->queue.size ? log->plan.progress : NULL;
	struct log_position *next;

	if (progress)
		progress->writing = log->queue.size;
	if (log_output_write(&log->output, buffer_view(&log->queue)) < 0)
		return -1;
	if (!progress)
		return 0;
	next = &progress->positions[!progress->current];
	*next = (struct log_position){ .seq = log->seq, .ended = log->ended };
	memcpy(next->prev, log->prev, sizeof(next->prev));
	progress->current = !progress->current;
	progress->writing = 0;
	return 0;
}

void log_flush(struct log *log)
{
	if (!log->error && write_queue(log) < 0) {
		log->error = errno;
		event_active(log->turn_end, 0, 0);
	}
	log->queue.size = 0;
	if (log->queue.capacity > QUEUE_MAX)
		buffer_free(&log->queue);
}

bool log_commit(struct log *log)
{
	log_flush(log);
	return !log->error && !log->full;
}

static void on_turn_end(evutil_socket_t fd, short what, void *context)
{
	struct log *log = context;

	if (log_commit(log) || log->reported)
		return;
	log->reported = true;
	log->plan.stopped(log->plan.context, log->error);
}

struct log *log_new(struct event_base *base, const struct log_plan *plan)
{
	struct log *log = mem_alloc(sizeof(*log));

	log->plan = *plan;
	log->output = (struct log_output){ plan->fd, plan->link, plan->channel };
	log->limit = UINT64_MAX;
	log->second = -1;
	log->turn_end = mem_check(event_new(base, -1, 0, on_turn_end, log));
	record_text(&log->identity, "task", plan->task);
	record_text(&log->identity, "task_id", plan->task_id);
	return log;
}

void log_set_limit(struct log *log, uint64_t bytes)
{
	log->limit = bytes;
}

bool log_is_full(const struct log *log)
{
	return log->full;
}

void log_stamp(struct log *log, struct record *record, const char *key, const struct timespec *time)
{
	long microseconds = time->tv_nsec / 1000;
	struct tm parts;

	if (time->tv_sec != log->second && gmtime_r(&time->tv_sec, &parts) &&
	    strftime(log->stamp, sizeof(log->stamp), "%Y-%m-%dT%H:%M:%S.000000Z", &parts))
		log->second = time->tv_sec;
	for (char *digit = log->stamp + sizeof(log->stamp) - 3; *digit != '.'; digit--) {
		*digit = (char)('0' + microseconds % 10);
		microseconds /= 10;
	}
	record_text(record, key, log->stamp);
}

/* The line as far as `prev`, in line->members; or false, if the log does not take the record. */
static bool begin_line(struct log *log, const struct record *record, const struct timespec *time,
		       struct record *line)
{
	if (log->full && !record->settles)
		return false;
	log_stamp(log, line, "time", time);
	record_members(line, &log->identity);
	record_number(line, "seq", log->seq);
	record_text(line, "event", record->event);
	if (record->flow)
		record_number(line, "flow", record->flow);
	record_members(line, record);
	if (log->seq)
		record_hex(line, "prev", cursor_of(log->prev, sizeof(log->prev)));
	line->members.memory[0] = '{';
	return true;
}

static void finish_line(struct log *log, struct buffer *line)
{
	buffer_add_text(line, "}");
	signature_digest(buffer_view(line), log->prev);
	buffer_add_cursor(&log->queue, buffer_view(line));
	buffer_add_text(&log->queue, "\n");
	log->seq++;
	log->size += line->size + 1;
	log->full |= log->size > log->limit;
	if (log->queue.size > QUEUE_MAX)
		log_flush(log);
	event_active(log->turn_end, 0, 0);
}

bool log_add_at(struct log *log, const struct record *record, const struct timespec *time)
{
	auto_record struct record line = { 0 };

	if (!begin_line(log, record, time, &line))
		return false;
	finish_line(log, &line.members);
	return true;
}

bool log_add(struct log *log, const struct record *record)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return log_add_at(log, record, &now);
}

bool log_add_signed(struct log *log, const struct record *record, struct buffer *copy)
{
	uint8_t digest[SIGNATURE_DIGEST_SIZE], signature[SIGNATURE_SIZE];
	auto_record struct record line = { 0 };
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	if (!begin_line(log, record, &now, &line))
		return false;
	signature_digest(buffer_view(&line.members), digest);
	if (log->plan.sign && log->plan.sign(log->plan.context, digest, signature))
		record_hex(&line, "signature", cursor_of(signature, sizeof(signature)));
	log->ended = strcmp(record->event, "end") == 0;
	finish_line(log, &line.members);
	if (copy)
		buffer_add_cursor(copy, buffer_view(&line.members));
	return true;
}

int log_error(const struct log *log)
{
	return log->error;
}

uint64_t log_record_count(const struct log *log)
{
	return log->seq;
}

uint64_t log_rotation_count(const struct log *log)
{
	return log->output.files_begun;
}
