#include "gateway/monitor/secret_file.h"

#include <fcntl.h>
#include <signal.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/shared/secret.h"

/* How long a file may be missing, empty or open for writing before that is taken to last. */
#define PATIENT_LOOKS (3000 / SECRET_FILE_LOOK_MS)
#define SETTLING_LOOKS (400 / SECRET_FILE_LOOK_MS)

static bool is_secret_file(const char *path, const struct strings *secrets)
{
	struct stat status, other;

	for (size_t i = 0; i < secrets->count; i++) {
		const char *file = strstr(secrets->items[i], "=@");

		if (file && stat(file + 2, &other) == 0 && stat(path, &status) == 0 &&
		    file_is_same(&status, &other))
			return true;
	}
	return false;
}

/*
 * A mount on a file goes when the host replaces the file, and one on its folder stays. So a folder
 * is hidden whole if that takes nothing else away, or if it is a volume of Kubernetes.
 */
static bool is_for_secrets(const char *folder, const struct task_options *options)
{
	auto_free char *work = realpath(".", NULL), *data = path_join(folder, "..data");
	auto_with(strings_free) struct strings names = { 0 };

	if (work && path_within(work, folder))
		return false;
	if (path_is_link(data))
		return true;
	if (strings_have(&options->writable, folder) || file_list(AT_FDCWD, folder, &names) < 0)
		return false;
	for (size_t i = 0; i < names.count; i++) {
		auto_free char *path = path_join(folder, names.items[i]);

		if (!is_secret_file(path, &options->secrets))
			return false;
	}
	return true;
}

/* Whether the workload can write a folder in which a step of the trail is looked up. */
static bool passes_workload(const struct secret_file *file, const struct path_trail *trail)
{
	for (size_t i = 0; i < trail->steps.count; i++) {
		const struct path_trail step = { { &trail->steps.items[i], 1 } };
		const char *holder = path_trail_holder(&step, file->writable);

		if (holder && strcmp(holder, trail->steps.items[i]) != 0 &&
		    !(file->own_folder && path_within(trail->steps.items[i], file->own_folder)))
			return true;
	}
	return false;
}

struct secret_file *secret_file_follow(const char *path, struct task_options *options)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 }, above = { 0 };
	struct error ignored;
	auto_free char *absolute = file_absolute(path, &ignored), *parent = NULL;
	struct secret_file *file;
	struct stat status;

	if (!absolute || stat(absolute, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;
	path_trace(absolute, &trail);
	/* As /dev/fd/3, which will be closed. */
	if (trail.error || strings_have(&trail.steps, "/proc"))
		return NULL;
	parent = path_parent(absolute);
	path_trace(parent, &above);
	file = mem_alloc(sizeof(*file));
	file->writable = &options->writable;
	file->first = status;
	file->first_end = mem_strdup(trail.end);
	if (is_for_secrets(above.end, options)) {
		file->own_folder = mem_strdup(above.end);
		strings_add(&options->secret_places, above.end);
	}
	if (!file->own_folder || !path_within(trail.end, file->own_folder))
		strings_add(&options->secret_places, trail.end);
	/* The way through the workload's folders is walked now, before it runs, and never again. */
	file->path = passes_workload(file, &above) ? path_join(above.end, basename(absolute))
						   : take_pointer(&absolute);
	return file;
}

/* A link that the workload could have made is never followed to a new place. */
static int open_safely(const struct secret_file *file, struct stat *status, struct error *err)
{
	const struct open_how how = { .flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
				      .resolve = RESOLVE_NO_SYMLINKS };
	auto_with(path_trail_free) struct path_trail trail = { 0 };
	auto_close int fd = -1;

	path_trace(file->path, &trail);
	if (!trail.error && strcmp(trail.end, file->first_end) != 0 &&
	    !(file->own_folder && path_within(trail.end, file->own_folder)) &&
	    passes_workload(file, &trail))
		return error_set(err,
				 "%s now leads elsewhere, through a folder that the sandbox can "
				 "write; keep it outside",
				 file->path);
	errno = trail.error;
	if (errno || (fd = path_open_how(AT_FDCWD, trail.end, how)) < 0 || fstat(fd, status) < 0)
		return error_errno(err, "cannot open %s", file->path);
	return S_ISREG(status->st_mode) ? take_fd(&fd)
					: error_set(err, "%s is no longer a file", file->path);
}

static bool is_unchanged(const struct stat *now, const struct stat *before)
{
	return file_is_same(now, before) && now->st_size == before->st_size &&
	       now->st_ctim.tv_sec == before->st_ctim.tv_sec &&
	       now->st_ctim.tv_nsec == before->st_ctim.tv_nsec;
}

/*
 * The kernel gives no lease on a file that is open for writing. It will not say of another user's,
 * which is given longer to settle. SIGURG, should a writer come just now, is ignored by default.
 */
static bool may_have_writer(const struct secret_file *file, int fd)
{
	if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
		return errno == EAGAIN || file->looks < SETTLING_LOOKS;
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return false;
}

int secret_file_look(struct secret_file *file, struct buffer *content, struct error *err)
{
	struct stat status = { 0 };
	auto_close int fd = open_safely(file, &status, err);

	if (!is_unchanged(&status, &file->seen)) {
		file->seen = status;
		file->looks = 0;
		file->dealt_with = false;
		return 0;
	}
	if (file->dealt_with || (++file->looks < PATIENT_LOOKS &&
				 (fd < 0 || !status.st_size || may_have_writer(file, fd))))
		return 0;
	file->dealt_with = true;
	if (fd < 0 || file_read_fd(fd, file->path, SECRET_SIZE_MAX, content, err) < 0)
		return -1;
	return fstat(fd, &status) == 0 && is_unchanged(&status, &file->seen);
}

bool secret_file_may_be_forged(const struct secret_file *file)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };

	path_trace(file->first_end, &trail);
	return !is_unchanged(&file->seen, &file->first) &&
	       path_trail_holder(&trail, file->writable) &&
	       !(file->own_folder && path_within(file->first_end, file->own_folder));
}

void secret_file_free(struct secret_file *file)
{
	if (!file)
		return;
	free(file->path);
	free(file->first_end);
	free(file->own_folder);
	free(file);
}
