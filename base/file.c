#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/host_path.h"
#include "base/linux.h"
#include "base/units.h"

#define READ_SIZE 16384

int file_read_fd(int fd, const char *what, size_t most, struct buffer *out, struct error *err)
{
	for (size_t total = 0; total <= most;) {
		ssize_t got =
			TEMP_FAILURE_RETRY(read(fd, buffer_reserve(out, READ_SIZE), READ_SIZE));

		if (got < 0)
			return error_errno(err, "cannot read %s", what);
		if (got == 0)
			return 0;
		out->size += (size_t)got;
		total += (size_t)got;
	}
	errno = EFBIG;
	return error_set(err, "%s is larger than the limit of %s", what,
			 units_format_size(most).text);
}

int file_read(const char *path, size_t most, struct buffer *out, struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return error_errno(err, "cannot open %s", path);
	return file_read_fd(fd, path, most, out, err);
}

int file_write_all(int fd, struct cursor bytes)
{
	while (bytes.size) {
		ssize_t done = TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.size));

		if (done < 0 || !cursor_skip(&bytes, (size_t)done))
			return -1;
	}
	return 0;
}

int file_write(const char *path, const char *text, struct error *err)
{
	auto_close int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0 || file_write_all(fd, cursor_of_text(text)) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

int file_replace(const char *path, struct cursor content, mode_t mode, struct error *err)
{
	auto_free char *draft = mem_printf("%s.XXXXXX", path);
	auto_close int fd = mkostemp(draft, O_CLOEXEC);

	if (fd >= 0 && fchmod(fd, mode) == 0 && file_write_all(fd, content) == 0 &&
	    fsync(fd) == 0 && rename(draft, path) == 0)
		return 0;
	error_format_errno(err, "cannot write %s", path);
	if (fd >= 0)
		unlink(draft);
	return -1;
}

char *file_absolute(const char *path, struct error *err)
{
	auto_free char *here = NULL;
	int size = (int)strlen(path);

	while (size > 1 && path[size - 1] == '/')
		size--;
	if (path[0] == '/')
		return mem_strndup(path, (size_t)size);
	here = getcwd(NULL, 0);
	if (!here) {
		error_errno(err, "cannot find the working folder, for %s", path);
		return NULL;
	}
	return mem_printf("%s/%.*s", here[1] ? here : "", size, path);
}

int file_list(int base, const char *folder, struct strings *names)
{
	auto_close int fd = openat(base, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *items = fd < 0 ? NULL : fdopendir(fd);

	if (!items)
		return -1;
	take_fd(&fd);
	for (const struct dirent *item; (item = readdir(items));)
		if (!path_is_dots(item->d_name))
			strings_add(names, item->d_name);
	closedir(items);
	return 0;
}

int file_make_folders(const char *path, mode_t mode, struct error *err)
{
	auto_free char *parent = NULL;
	const char *slash = strrchr(path, '/');

	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return 0;
	if (errno == ENOENT && slash && slash != path) {
		parent = mem_strndup(path, (size_t)(slash - path));
		if (file_make_folders(parent, mode, err) < 0)
			return -1;
		if (mkdir(path, mode) == 0 || errno == EEXIST)
			return 0;
	}
	return error_errno(err, "cannot create the folder %s", path);
}

void file_close_others(const int *keep, size_t count)
{
	for (unsigned int first = 3;;) {
		unsigned int kept = UINT_MAX;

		for (size_t i = 0; i < count; i++)
			if (keep[i] >= (int)first && (unsigned int)keep[i] < kept)
				kept = (unsigned int)keep[i];
		if (kept > first && close_range(first, kept - 1, 0) < 0)
			abort();
		if (kept == UINT_MAX)
			return;
		first = kept + 1;
	}
}

static void *close_in_thread(void *fd)
{
	close((int)(intptr_t)fd);
	return NULL;
}

void file_close_apart(int fd)
{
	pthread_t thread;

	if (fd >= 0 && pthread_create(&thread, NULL, close_in_thread, (void *)(intptr_t)fd) == 0)
		pthread_detach(thread);
	else
		cleanup_close(&fd);
}

size_t file_raise_limit(void)
{
	struct rlimit limit = { 0 };

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	return limit.rlim_cur;
}
