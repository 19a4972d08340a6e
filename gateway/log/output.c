#include "gateway/log/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "gateway/task/channel.h"

/* The old descriptor is closed first, so there is room for the new one however many are in use. */
static int await_file(struct log_output *output)
{
	auto_with(message_free) struct message answer = { 0 };
	bool begun;
	int error;

	cleanup_close(&output->fd);
	if (channel_send(output->channel, MESSAGE_LOG_MOVED, cursor_of(NULL, 0)) < 0 ||
	    channel_receive(output->link->answers, sizeof(error), true, &answer) < 0)
		return -1;
	if (!answer.fd_count || !message_read(&answer, &begun, sizeof(begun))) {
		errno = message_read(&answer, &error, sizeof(error)) ? error : EMFILE;
		return -1;
	}
	output->fd = answer.fds[0];
	output->files_begun += begun;
	return 0;
}

/*
 * A write sets both of a file's times, and a rename only one. Asking for them makes the next write
 * dearer, so that is done once a tick of the clock. The monitor finds the renames that this misses.
 */
static bool is_in_place(struct log_output *output, uint64_t *size)
{
	const struct log_tail *tail = output->link->tail;
	unsigned int mask = STATX_NLINK | STATX_SIZE;
	struct timespec now;
	struct statx status;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	if (tail->written && memcmp(&now, &output->checked, sizeof(now)) != 0)
		mask |= STATX_CTIME | STATX_MTIME;
	output->checked = now;
	if (statx(output->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, mask, &status) < 0)
		return false;
	*size = status.stx_size;
	if (mask & STATX_CTIME && (status.stx_ctime.tv_sec != status.stx_mtime.tv_sec ||
				   status.stx_ctime.tv_nsec != status.stx_mtime.tv_nsec))
		return false;
	return status.stx_nlink && status.stx_size >= tail->file_size;
}

int log_output_write(struct log_output *output, struct cursor bytes)
{
	struct log_tail *tail = output->link ? output->link->tail : NULL;
	uint64_t size = 0;

	if (tail && (tail->wanted || (bytes.size && !is_in_place(output, &size)))) {
		if (await_file(output) < 0)
			return -1;
		size = tail->file_size;
	}
	if (file_write_all(output->fd, bytes) < 0)
		return -1;
	if (tail && bytes.size)
		log_tail_add(tail, size, bytes);
	return 0;
}
