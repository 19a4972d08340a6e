#include "gateway/monitor/steering_files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/shared/dirs.h"

#define DAY "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"
/* As logrotate names the pieces of a file: by number, or by date. */
#define PIECE "[.-][0-9]*"
#define RECORD_START "{\"time\":\""
/* In the default log folder: paths, each ended by a NUL. */
#define LIST_NAME "log-folders"
#define LIST_SIZE_MAX (64 << 20)

static int add_path(struct strings *paths, const char *path, struct error *err)
{
	char *absolute = file_absolute(path, err);

	if (absolute)
		strings_take(paths, absolute);
	return absolute ? 0 : -1;
}

static void add_matches(const char *path, const char *suffix, int flags, struct strings *paths)
{
	auto_buffer struct buffer pattern = { 0 };
	glob_t found;

	for (; *path; path++)
		buffer_printf(&pattern, strchr("\\*?[", *path) ? "\\%c" : "%c", *path);
	buffer_add_text(&pattern, suffix);
	if (glob(buffer_text(&pattern), flags, NULL, &found) == 0)
		strings_add_all(paths, &(struct strings){ found.gl_pathv, found.gl_pathc });
	globfree(&found);
}

void steering_add_days(const char *folder, struct strings *days)
{
	add_matches(folder, "/" DAY, GLOB_ONLYDIR, days);
}

/* An empty file is one that was just rotated, or whose task is starting. */
static bool is_log_file(const char *path)
{
	char start[sizeof(RECORD_START) - 1];
	auto_close int fd = -1;
	struct stat status;

	if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	return !status.st_size || (read(fd, start, sizeof(start)) == sizeof(start) &&
				   memcmp(start, RECORD_START, sizeof(start)) == 0);
}

void steering_add_log_files(const char *path, struct strings *files)
{
	if (!is_log_file(path))
		return;
	strings_add(files, path);
	add_matches(path, PIECE, 0, files);
}

static bool lies_writable(const struct task_options *options, char *path)
{
	return path_trail_holder(&(struct path_trail){ { &path, 1 }, path }, &options->writable);
}

int steering_check_log_link(const struct task_options *options, struct error *err)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };
	auto_with(strings_free) struct strings logs = { 0 };
	auto_free char *path = options->log ? file_absolute(options->log, err) : NULL;

	if (!path)
		return options->log && *options->log ? -1 : 0;
	path_trace(path, &trail);
	for (size_t i = 0; i < trail.steps.count; i++) {
		char *step = trail.steps.items[i];

		if (!lies_writable(options, step) || !path_is_link(step) ||
		    lies_writable(options, trail.end))
			continue;
		steering_add_days(trail.end, &logs);
		if (logs.count || is_log_file(trail.end))
			return 0;
		return error_set(
			err,
			"%s is a symbolic link that an earlier task could have made, and "
			"would lead the log to %s; if you made it, give --log that path once",
			step, trail.end);
	}
	return 0;
}

static int read_list(int fd, struct strings *folders, struct error *err)
{
	auto_buffer struct buffer text = { 0 };
	struct cursor rest, folder;

	if (file_read_fd(fd, "the list of log folders", LIST_SIZE_MAX, &text, err) < 0)
		return -1;
	for (rest = buffer_view(&text); cursor_until(&rest, '\0', &folder);)
		if (folder.size && folder.data[0] == '/')
			strings_add(folders, (const char *)folder.data);
	return 0;
}

static int open_list(const char *state, int flags, int lock)
{
	auto_free char *path = path_join(state, LIST_NAME);
	auto_close int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW, 0600);

	return fd < 0 || flock(fd, lock) < 0 ? -1 : take_fd(&fd);
}

static int add_state(struct steering *steering, struct error *err)
{
	struct error none;
	auto_free char *logs = dirs_log_folder(&none), *tasks = dirs_task_folder(&none);
	auto_close int list = logs ? open_list(logs, O_RDONLY, LOCK_SH) : -1;

	if (logs)
		strings_add(&steering->hidden, logs);
	if (tasks)
		strings_add(&steering->hidden, tasks);
	return list < 0 ? 0 : read_list(list, &steering->log_folders, err);
}

static int add_log(struct steering *steering, const char *log, struct error *err)
{
	auto_free char *path = file_absolute(log, err);
	struct stat status;

	if (!path)
		return -1;
	strings_add(&steering->hidden, path);
	if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
		add_matches(path, PIECE, 0, &steering->hidden);
	return 0;
}

static int add_credentials(struct strings *paths, const struct task_options *options,
			   struct error *err)
{
	const char *proxy = options->upstream_proxy;

	for (size_t i = 0; i < options->secrets.count; i++) {
		const char *file = strstr(options->secrets.items[i], "=@");

		if (file && add_path(paths, file + 2, err) < 0)
			return -1;
	}
	if (proxy && proxy[0] == '@' && add_path(paths, proxy + 1, err) < 0)
		return -1;
	return options->sign_key ? add_path(paths, options->sign_key, err) : 0;
}

int steering_list(const struct task_options *options, struct steering *steering, struct error *err)
{
	auto_free char *program = realpath("/proc/self/exe", NULL);
	const struct judge *judge = &options->judge;

	*steering = (struct steering){ 0 };
	/* A tarball may have been unpacked in the workspace. */
	if (program)
		strings_add(&steering->locked, program);
	strings_add_all(&steering->locked, policy_files(judge->policy));
	for (size_t i = 0; i < judge->ceiling_count; i++)
		strings_add_all(&steering->locked, policy_files(judge->ceilings[i]));
	for (size_t i = 0; i < options->upstream_cas.count; i++)
		if (add_path(&steering->locked, options->upstream_cas.items[i], err) < 0)
			return -1;
	if (add_state(steering, err) < 0 ||
	    (options->log && *options->log && add_log(steering, options->log, err) < 0))
		return -1;
	if (add_credentials(&steering->credentials, options, err) < 0)
		return -1;
	strings_add_all(&steering->hidden, &steering->credentials);
	return 0;
}

void steering_free(struct steering *steering)
{
	strings_free(&steering->hidden);
	strings_free(&steering->credentials);
	strings_free(&steering->locked);
	strings_free(&steering->log_folders);
}

static bool is_one_of(const struct strings *folders, const char *path, size_t size)
{
	auto_free char *above = mem_strndup(path, size);

	for (size_t i = 0; i < folders->count; i++) {
		auto_free char *real = realpath(folders->items[i], NULL);

		if (real && strcmp(real, above) == 0)
			return true;
	}
	return false;
}

bool steering_lies_among_logs(const struct steering *steering, const char *path)
{
	for (const char *rest = path; (rest = strchr(rest + 1, '/'));)
		if (fnmatch("/" DAY, rest, FNM_PATHNAME | FNM_LEADING_DIR) == 0 &&
		    (is_one_of(&steering->hidden, path, (size_t)(rest - path)) ||
		     is_one_of(&steering->log_folders, path, (size_t)(rest - path))))
			return true;
	return false;
}

/* Folders that are gone are dropped each time that the list has doubled. */
static int add_to_list(int list, const char *folder)
{
	auto_with(strings_free) struct strings known = { 0 };
	auto_buffer struct buffer text = { 0 };
	struct error ignored;
	bool sweep;

	if (lseek(list, 0, SEEK_SET) < 0 || read_list(list, &known, &ignored) < 0)
		return -1;
	sweep = known.count >= 64 && !(known.count & (known.count - 1));
	for (size_t i = 0; i < known.count; i++) {
		if (strcmp(known.items[i], folder) == 0)
			return 0;
		if (!sweep || access(known.items[i], F_OK) == 0)
			buffer_add(&text, known.items[i], strlen(known.items[i]) + 1);
	}
	buffer_add(&text, folder, strlen(folder) + 1);
	if (lseek(list, 0, SEEK_SET) < 0 || file_write_all(list, buffer_view(&text)) < 0)
		return -1;
	return ftruncate(list, (off_t)text.size);
}

/* Both as it was named, so that a link on the way stays, and where that leads. */
void steering_remember_log_folder(const char *folder)
{
	struct error none;
	auto_free char *state = dirs_log_folder(&none), *real = realpath(folder, NULL);
	auto_close int list = -1;

	if (state && file_make_folders(state, dirs_is_root() ? 0755 : 0700, &none) == 0)
		list = open_list(state, O_RDWR | O_CREAT, LOCK_EX);
	if (list >= 0 && add_to_list(list, folder) == 0 && real)
		add_to_list(list, real);
}

void steering_remember_log_file(const char *path)
{
	auto_free char *work = realpath(".", NULL);

	if (work && path_within(path, work))
		steering_remember_log_folder(path);
}
