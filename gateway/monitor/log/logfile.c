#include "gateway/monitor/log/logfile.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/memory.h"
#include "gateway/monitor/steering_files.h"
#include "gateway/shared/dirs.h"

#define DESCRIPTOR_PATH "/proc/self/fd/%d"
#define CURE "name a file or folder that you can write with --log"

static bool is_folder(const char *path)
{
	struct stat status;

	return path[strlen(path) - 1] == '/' ||
	       (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static int with_cure(struct error *err)
{
	const struct error cause = *err;

	return error_set(err, "%s; " CURE, cause.text);
}

static int choose_path(struct logfile *file, const char *where, const char *task,
		       const char *task_id, struct error *err)
{
	auto_free char *day = NULL;
	char date[sizeof("2026-12-25")];
	time_t now = time(NULL);
	struct stat status;
	struct tm parts;

	if (where && !*where)
		return error_set(err, "--log is empty; " CURE);
	if (where && !is_folder(where))
		return (file->path = file_absolute(where, err)) ? 0 : -1;
	file->folder = where ? file_absolute(where, err) : dirs_log_folder(err);
	if (!file->folder)
		return -1;
	strftime(date, sizeof(date), "%Y-%m-%d", gmtime_r(&now, &parts));
	day = mem_printf("%s/%s", file->folder, date);
	file->path = mem_printf("%s/%s.%s.jsonl", day, task, task_id);
	if (lstat(day, &status) == 0 && S_ISLNK(status.st_mode))
		return error_set(
			err, "%s is a symbolic link, which would lead the log elsewhere; remove it",
			day);
	/* The files keep their own secrets. A shared folder is open, for the sake of --group. */
	if (file_make_folders(day, where || dirs_is_root() ? 0755 : 0700, err) < 0)
		return with_cure(err);
	if (where)
		steering_remember_log_folder(file->folder);
	return 0;
}

static int open_file(struct logfile *file, struct error *err)
{
	/* An earlier sandbox may have left a link where the log goes. /dev/stdout is the system's.
	 */
	bool system_link = !strncmp(file->path, "/dev/std", 8) ||
			   !strncmp(file->path, "/dev/fd/", 8) || !strncmp(file->path, "/proc/", 6);
	int flags = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | (system_link ? 0 : O_NOFOLLOW);

	file->fd = open(file->path, flags | O_CREAT | O_EXCL, 0600);
	file->created = file->fd >= 0;
	if (file->fd < 0 && errno == EEXIST)
		file->fd = open(file->path, flags);
	if (file->fd >= 0)
		return 0;
	if (errno == ELOOP)
		return error_set(err, "the log %s is a symbolic link; give --log the file itself",
				 file->path);
	error_errno(err, "cannot open the log %s", file->path);
	return with_cure(err);
}

int logfile_end_torn_line(const struct logfile *file, struct error *err)
{
	auto_free char *path = mem_printf(DESCRIPTOR_PATH, file->fd);
	auto_close int reader = open(path, O_RDONLY | O_CLOEXEC);
	off_t size = lseek(reader, 0, SEEK_END);
	char last;

	if (size > 0 && pread(reader, &last, 1, size - 1) == 1 && last != '\n' &&
	    file_write_all(file->fd, cursor_of_text("\n")) < 0) {
		error_errno(err, "cannot write the log %s", file->path);
		return with_cure(err);
	}
	return 0;
}

static int share(const struct logfile *file, const char *name, struct error *err)
{
	const struct group *group = getgrnam(name);
	uint64_t number;

	if (group)
		number = group->gr_gid;
	else if (!cursor_is_decimal(cursor_of_text(name), UINT32_MAX - 1, &number))
		return error_set(err, "--group: there is no group '%s'", name);
	if (fchown(file->fd, (uid_t)-1, (gid_t)number) < 0 || fchmod(file->fd, 0640) < 0)
		return error_errno(err, "cannot give the log to the group %s, which you must be in",
				   name);
	return 0;
}

/* Readers take the lock for a moment, to see whether a task still runs; `log prune` to delete. */
static int lock(struct logfile *file, struct stat *status, struct error *err)
{
	for (int tries = 0; flock(file->fd, LOCK_EX | LOCK_NB) < 0; tries++) {
		if (errno != EWOULDBLOCK)
			return error_errno(err, "cannot lock the log %s", file->path);
		if (tries == 20) {
			file->created = false;
			return error_set(err,
					 "another task is writing the log %s; give --log a folder, "
					 "where each task gets a file of its own",
					 file->path);
		}
		usleep(5000);
	}
	if (fstat(file->fd, status) < 0 || !status->st_nlink)
		return error_set(err, "the log %s was deleted as the task started", file->path);
	return 0;
}

/* Locks a regular file, and readies it for the first record. */
static int take_over(struct logfile *file, struct error *err)
{
	struct stat status;

	if (lock(file, &status, err) < 0 || (file->group && share(file, file->group, err) < 0))
		return -1;
	return status.st_size ? logfile_end_torn_line(file, err) : 0;
}

static int find_place(struct logfile *file, struct error *err)
{
	auto_free char *link = mem_printf(DESCRIPTOR_PATH, file->fd);

	file->place = path_read_link(link);
	return file->place ? 0
			   : error_errno(err, "cannot find the log %s through /proc", file->path);
}

int logfile_open(struct logfile *file, const char *where, const char *task, const char *task_id,
		 const char *group, struct error *err)
{
	struct stat status;

	*file = (struct logfile){ .fd = -1, .task_id = task_id, .group = group };
	if (choose_path(file, where, task, task_id, err) < 0 || open_file(file, err) < 0)
		return -1;
	if (fstat(file->fd, &status) < 0)
		return error_errno(err, "cannot examine the log %s", file->path);
	if (!S_ISREG(status.st_mode))
		return group ? error_set(err, "--group needs a log that is a regular file") : 0;
	if (find_place(file, err) < 0 || take_over(file, err) < 0)
		return -1;
	if (!file->folder)
		steering_remember_log_file(file->place);
	return 0;
}

/* The folder that holds `path`, reached one name at a time so that no link is followed. */
static int open_folder(const char *path, mode_t mode)
{
	auto_close int folder = open("/", O_PATH | O_CLOEXEC);
	struct cursor rest = cursor_of_text(path + 1), part;

	while (folder >= 0 && cursor_until(&rest, '/', &part)) {
		auto_free char *name = mem_strndup(part.data, part.size);
		auto_close int parent = take_fd(&folder);

		if (mkdirat(parent, name, mode) == 0 || errno == EEXIST)
			folder =
				openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	return take_fd(&folder);
}

/* Another owner is an administrator's choice, unless others too can put files in the folder. */
static bool is_fit_for_log(int fd, int folder, int old)
{
	struct stat status, around, before;

	if (fstat(fd, &status) < 0 || fstat(folder, &around) < 0 || fstat(old, &before) < 0 ||
	    !S_ISREG(status.st_mode) || status.st_nlink != 1)
		return false;
	return status.st_uid == geteuid() || status.st_uid == before.st_uid ||
	       (around.st_uid == geteuid() && !(around.st_mode & (S_IWGRP | S_IWOTH)));
}

/* What is there is examined through O_PATH, as merely opening a pipe or a device has effects. */
static int open_successor(struct logfile *next, int old, struct error *err)
{
	const int flags = O_WRONLY | O_APPEND | O_CLOEXEC;
	auto_close int folder = open_folder(next->place, next->group ? 0755 : 0700), found = -1;
	const char *name = basename(next->place);
	auto_free char *link = NULL;

	next->fd = folder < 0 ? -1 : openat(folder, name, flags | O_CREAT | O_EXCL, 0600);
	if (folder >= 0 && next->fd < 0 && errno == EEXIST) {
		found = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (!is_fit_for_log(found, folder, old))
			return error_set(err, "%s is a link, another user's file or no file",
					 next->place);
		link = mem_printf(DESCRIPTOR_PATH, found);
		next->fd = open(link, flags | O_NONBLOCK);
	}
	if (next->fd < 0)
		return error_errno(err, "cannot open %s without following a link", next->place);
	if (take_over(next, err) == 0)
		return 0;
	cleanup_close(&next->fd);
	return -1;
}

int logfile_reopen(struct logfile *file, bool must_move, int *old, struct error *err)
{
	auto_free char *spare = NULL;
	struct logfile next = *file;

	if (open_successor(&next, file->fd, err) < 0) {
		next.place = spare = mem_printf("%s.%s", file->place, file->task_id);
		if (!must_move || open_successor(&next, file->fd, err) < 0)
			return -1;
		free(file->place);
		file->place = take_pointer(&spare);
	}
	/* The next checkpoint syncs only the new file. */
	fdatasync(file->fd);
	flock(file->fd, LOCK_UN);
	*old = file->fd;
	file->fd = next.fd;
	file->created = false;
	return 0;
}

int logfile_sync(const struct logfile *file, struct error *err)
{
	if (fdatasync(file->fd) < 0 && errno != EINVAL)
		return error_errno(err, "cannot write the log %s to disk", file->path);
	return 0;
}

void logfile_release(struct logfile *file)
{
	struct stat status;

	if (file->created && fstat(file->fd, &status) == 0 && status.st_size == 0)
		unlink(file->path);
	cleanup_close(&file->fd);
}

void logfile_free(struct logfile *file)
{
	logfile_release(file);
	free(take_pointer(&file->path));
	free(take_pointer(&file->folder));
	free(take_pointer(&file->place));
}
