#include "gateway/monitor/log/log_rotation.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/units.h"
#include "gateway/shared/channel.h"
#include "gateway/shared/log/log_pieces.h"
#include "gateway/shared/shared_memory.h"

/* logrotate's `create` fails if a file is there already. */
#define CREATE_WAIT_MS 500
/* Between its copy and the truncation, `copytruncate` syncs the copy to disk. */
#define TRUNCATION_WAIT_SECONDS 5
#define TRUNCATION_LOOK_US 20000
#define RETIRED_MS 60000
/* Some file systems keep times to two seconds. */
#define TIME_SLACK 2

enum fate {
	FATE_IN_PLACE,
	FATE_RENAMED,
	FATE_TRUNCATED,
	FATE_REMOVED,
};

/* The file that the log was in before a rename. */
struct retired {
	int fd;
	time_t begun;
	uint64_t until_ms, offset;
	struct buffer lines;
};

struct rotation {
	struct logfile *file;
	struct log_link link;
	int socket;
	time_t begun; /* when the file was opened or truncated */
	uint64_t size_in_place; /* when it was last seen at its path */
	uint64_t create_at_ms; /* 0 while the path is not empty */
	struct retired retired;
	int tail_fd;
	struct buffer owed; /* lines to write again */
};

int rotation_new(struct rotation **rotation, struct logfile *file, struct error *err)
{
	auto_close int tail = -1;
	int ends[2];

	if (!file->place)
		return 0;
	tail = shared_memory_new(sizeof(struct log_tail), err);
	if (tail < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
	    fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0)
		return error_errno(err, "cannot make a socket for the log");
	*rotation = mem_alloc(sizeof(**rotation));
	**rotation =
		(struct rotation){ file,
				   { shared_memory_map(tail, sizeof(struct log_tail)), ends[1] },
				   ends[0],
				   time(NULL),
				   .retired.fd = -1 };
	(*rotation)->tail_fd = take_fd(&tail);
	return 0;
}

bool rotation_take_link(struct rotation *rotation, int *tail, int *answers)
{
	if (!rotation)
		return false;
	*tail = take_fd(&rotation->tail_fd);
	*answers = take_fd(&rotation->link.answers);
	return true;
}

static bool is_removed(int fd)
{
	struct stat status;

	return fstat(fd, &status) < 0 || !status.st_nlink;
}

/* The size is read first, since the worker may be writing. */
static enum fate examine(struct rotation *rotation, bool *path_is_empty)
{
	uint64_t size = rotation->link.tail->file_size;
	struct stat ours, there;

	*path_is_empty = lstat(rotation->file->place, &there) < 0;
	if (fstat(rotation->file->fd, &ours) < 0 || !ours.st_nlink)
		return FATE_REMOVED;
	if ((uint64_t)ours.st_size < size)
		return FATE_TRUNCATED;
	if (*path_is_empty || !file_is_same(&ours, &there))
		return FATE_RENAMED;
	rotation->size_in_place = size;
	return FATE_IN_PLACE;
}

/* A renamed file counts as in place until it is time to make its successor. */
static enum fate find_fate(struct rotation *rotation, bool at_once)
{
	bool path_is_empty;
	enum fate fate = examine(rotation, &path_is_empty);

	if (fate != FATE_RENAMED || !path_is_empty) {
		rotation->create_at_ms = 0;
		return fate;
	}
	if (at_once || !rotation->create_at_ms)
		rotation->create_at_ms = units_now_ms() + (at_once ? 0 : CREATE_WAIT_MS);
	return units_now_ms() < rotation->create_at_ms ? FATE_IN_PLACE : fate;
}

static void owe(struct rotation *rotation, time_t begun, uint64_t offset, struct buffer *lines)
{
	pieces_drop_kept(rotation->file->place, begun - TIME_SLACK, offset, lines);
	buffer_add_cursor(&rotation->owed, buffer_view(lines));
}

static void forget(struct retired *retired)
{
	cleanup_close(&retired->fd);
	buffer_free(&retired->lines);
}

static void check_retired(struct rotation *rotation)
{
	struct retired *retired = &rotation->retired;

	if (retired->fd < 0)
		return;
	if (is_removed(retired->fd))
		owe(rotation, retired->begun, retired->offset, &retired->lines);
	else if (units_now_ms() < retired->until_ms)
		return;
	forget(retired);
}

bool rotation_check(struct rotation *rotation, bool at_once)
{
	if (!rotation)
		return false;
	check_retired(rotation);
	if (find_fate(rotation, at_once) == FATE_IN_PLACE && !rotation->owed.size)
		return false;
	rotation->link.tail->wanted = true;
	return true;
}

/* Takes the descriptor. */
static void retire(struct rotation *rotation, int fd)
{
	struct retired *retired = &rotation->retired;

	forget(retired);
	*retired = (struct retired){ fd, rotation->begun, units_now_ms() + RETIRED_MS };
	retired->offset =
		log_tail_copy(rotation->link.tail, rotation->size_in_place, &retired->lines);
	if (!retired->lines.size)
		forget(retired);
}

/* 1 if the log begins anew, in another file or in one that was truncated; 0 if it goes on. */
static int move(struct rotation *rotation, enum fate fate, struct error *err)
{
	auto_buffer struct buffer lines = { 0 };
	auto_close int old = -1;

	if (fate == FATE_IN_PLACE)
		return 0;
	if (fate != FATE_RENAMED)
		owe(rotation, rotation->begun, log_tail_copy(rotation->link.tail, 0, &lines),
		    &lines);
	if (fate == FATE_TRUNCATED)
		return logfile_end_torn_line(rotation->file, err) < 0 ? -1 : 1;
	/* A renamed file is still a record, and serves for as long as the path cannot be had. */
	if (logfile_reopen(rotation->file, fate == FATE_REMOVED, &old, err) < 0)
		return fate == FATE_RENAMED ? 0 : -1;
	if (fate == FATE_RENAMED)
		retire(rotation, take_fd(&old));
	return 1;
}

/* Only while the worker waits, or has gone. Returns as move(). */
static int mend(struct rotation *rotation, enum fate fate, struct error *err)
{
	struct log_tail *tail = rotation->link.tail;
	struct stat status;
	int begun;

	tail->wanted = false;
	check_retired(rotation);
	begun = move(rotation, fate, err);
	if (begun < 0)
		return -1;
	if (fstat(rotation->file->fd, &status) < 0 ||
	    file_write_all(rotation->file->fd, buffer_view(&rotation->owed)) < 0)
		return error_errno(err, "cannot write the log %s", rotation->file->place);
	if (begun) {
		rotation->begun = time(NULL);
		rotation->size_in_place = tail->written = 0;
	}
	/* A truncation since the file was examined must still show. */
	if (begun || (uint64_t)status.st_size > tail->file_size)
		tail->file_size = (uint64_t)status.st_size;
	log_tail_add(tail, buffer_view(&rotation->owed));
	buffer_free(&rotation->owed);
	return begun;
}

int rotation_answer(struct rotation *rotation, struct error *err)
{
	int result, error = ENOENT;
	bool begun;

	if (!rotation)
		return error_set(err, "the log is no file that could be reopened");
	result = mend(rotation, find_fate(rotation, false), err);
	begun = result > 0;
	if (result < 0) {
		if (channel_send(rotation->socket, MESSAGE_REFUSAL,
				 cursor_of(&error, sizeof(error))) < 0)
			shutdown(rotation->socket, SHUT_WR);
		return error_prefix(err, "the log was removed, so the task was ended");
	}
	if (channel_send_fds(rotation->socket, MESSAGE_REPLY, cursor_of(&begun, sizeof(begun)),
			     &rotation->file->fd, 1) < 0)
		return error_errno(err, "cannot give the worker its log");
	return 0;
}

/* Nobody could write again what a copy lacks, were the truncation to come after the task's end. */
static void await_truncation(const struct logfile *file)
{
	time_t last = time(NULL) + TRUNCATION_WAIT_SECONDS, now;

	while (!file->folder && (now = time(NULL)) <= last &&
	       pieces_have_short_copy(file->place, now - TRUNCATION_WAIT_SECONDS))
		usleep(TRUNCATION_LOOK_US);
}

int rotation_finish(struct rotation *rotation, struct error *err)
{
	enum fate fate;

	if (!rotation)
		return 0;
	await_truncation(rotation->file);
	fate = find_fate(rotation, false);
	return mend(rotation, fate == FATE_RENAMED ? FATE_IN_PLACE : fate, err) < 0 ? -1 : 0;
}

void rotation_free(struct rotation *rotation)
{
	if (!rotation)
		return;
	forget(&rotation->retired);
	buffer_free(&rotation->owed);
	cleanup_close(&rotation->socket);
	cleanup_close(&rotation->link.answers);
	cleanup_close(&rotation->tail_fd);
	munmap(rotation->link.tail, sizeof(struct log_tail));
	free(rotation);
}
