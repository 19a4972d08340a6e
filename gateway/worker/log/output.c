#include "gateway/worker/log/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "gateway/shared/channel.h"

/* A check costs as much as a write. What is written between two of them is in the tail. */
#define CHECK_INTERVAL_US 500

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

static bool is_check_due(struct log_output *output)
{
	struct timespec now;
	int64_t now_us;

	clock_gettime(CLOCK_MONOTONIC, &now);
	now_us = (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
	if (now_us - output->checked_us < CHECK_INTERVAL_US)
		return false;
	output->checked_us = now_us;
	return true;
}

/* A write sets both of a file's times, and a rename only one. The monitor finds what this misses.
 */
static bool is_in_place(int fd, struct log_tail *tail)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		  STATX_NLINK | STATX_SIZE | STATX_CTIME | STATX_MTIME, &status) < 0 ||
	    !status.stx_nlink || status.stx_size < tail->file_size)
		return false;
	tail->file_size = status.stx_size;
	return !tail->written || (status.stx_ctime.tv_sec == status.stx_mtime.tv_sec &&
				  status.stx_ctime.tv_nsec == status.stx_mtime.tv_nsec);
}

int log_output_write(struct log_output *output, struct cursor bytes)
{
	struct log_tail *tail = output->link ? output->link->tail : NULL;

	if (!tail)
		return file_write_all(output->fd, bytes);
	if ((tail->wanted ||
	     (bytes.size && is_check_due(output) && !is_in_place(output->fd, tail))) &&
	    await_file(output) < 0)
		return -1;
	if (file_write_all(output->fd, bytes) < 0)
		return -1;
	log_tail_add(tail, bytes);
	return 0;
}
