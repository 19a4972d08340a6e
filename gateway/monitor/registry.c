#include "gateway/monitor/registry.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/ascii.h"
#include "base/file.h"
#include "base/host_path.h"
#include "base/random.h"
#include "gateway/monitor/task.h"
#include "gateway/shared/dirs.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
/* The sticky bit marks a task's folder from the moment that it exists. */
#define FOLDER_MODE (S_ISVTX | S_IRWXU)
/* Folders, on average. Among more tasks few starts sweep, or each would be slower than the last. */
#define SWEPT_PER_START 16

int registry_check_name(const char *name, struct error *err)
{
	struct cursor rest = cursor_of_text(name);

	if (cursor_span(&rest, ascii_is_name_byte).size > TASK_NAME_MAX || rest.size ||
	    !isalnum((uint8_t)name[0]))
		return error_set(
			err,
			"'%s' cannot name a task; use up to %d letters, digits, dots, hyphens "
			"and underscores, and begin with a letter or a digit",
			name, TASK_NAME_MAX);
	return 0;
}

static void list_folder(int folder, struct strings *names)
{
	file_list(folder, ".", names);
	strings_sort(names);
}

/* The folder is a container's bundle too, so a hook may have left anything in it, even a mount. */
static void empty_folder(int folder)
{
	struct open_how how = { .flags = FOLDER_FLAGS, .resolve = RESOLVE_NO_XDEV };
	auto_with(strings_free) struct strings names = { 0 };

	list_folder(folder, &names);
	for (size_t i = 0; i < names.count; i++) {
		auto_close int inner = -1;

		if (unlinkat(folder, names.items[i], 0) == 0)
			continue;
		inner = path_open_how(folder, names.items[i], how);
		if (inner >= 0)
			empty_folder(inner);
		unlinkat(folder, names.items[i], AT_REMOVEDIR);
	}
}

/* Returns the task's folder if it is running, and otherwise removes what is left of it. */
static int open_or_sweep(int all, const char *name)
{
	auto_close int folder = openat(all, name, FOLDER_FLAGS);
	struct stat status;

	if (folder < 0 || fstat(folder, &status) < 0 ||
	    (status.st_mode & (S_ISVTX | ACCESSPERMS)) != FOLDER_MODE)
		return -1;
	if (flock(folder, LOCK_EX | LOCK_NB) < 0)
		return take_fd(&folder);
	empty_folder(folder);
	unlinkat(all, name, AT_REMOVEDIR);
	return -1;
}

static void sweep(int all, struct strings *running)
{
	auto_with(strings_free) struct strings names = { 0 };

	list_folder(all, &names);
	for (size_t i = 0; i < names.count; i++) {
		auto_close int folder = open_or_sweep(all, names.items[i]);

		if (folder >= 0)
			strings_add(running, names.items[i]);
	}
}

/* A folder has a link from each folder in it, and two of its own. */
static bool is_sweep_due(int all)
{
	struct stat status;

	return fstat(all, &status) < 0 || status.st_nlink <= SWEPT_PER_START ||
	       random_below((uint32_t)status.st_nlink) < SWEPT_PER_START;
}

/* Opens and locks the folder of all tasks, so that no sweep meets a task that is half made. */
static int enter(const char *path, struct error *err)
{
	auto_close int all = -1;
	struct stat status;

	if (!path || file_make_folders(path, 0700, err) < 0)
		return -1;
	all = open(path, FOLDER_FLAGS);
	if (all < 0 || fstat(all, &status) < 0 || TEMP_FAILURE_RETRY(flock(all, LOCK_EX)) < 0)
		return error_errno(err, "cannot open %s, where running tasks live", path);
	if (status.st_uid != geteuid() || status.st_mode & 022)
		return error_set(err,
				 "%s, where running tasks live, can be changed by another user; "
				 "remove it, or make it yours alone",
				 path);
	return take_fd(&all);
}

int registry_claim(struct registration *entry, const char *name, struct error *err)
{
	auto_with(strings_free) struct strings running = { 0 };
	auto_free char *path = dirs_task_folder(err);
	auto_close int all = enter(path, err), namesake = -1;

	*entry = (struct registration){ .fd = -1 };
	if (all < 0)
		return path ? -1 : 0;
	if (is_sweep_due(all))
		sweep(all, &running);
	namesake = open_or_sweep(all, name);
	if (namesake >= 0)
		return error_set(err,
				 "a task named %s is already running; stop it, or choose another "
				 "name",
				 name);
	if (mkdirat(all, name, FOLDER_MODE) < 0)
		return error_errno(err, "cannot register the task as %s/%s", path, name);
	entry->fd = openat(all, name, FOLDER_FLAGS);
	if (entry->fd < 0 || flock(entry->fd, LOCK_EX | LOCK_NB) < 0)
		return error_errno(err, "cannot register the task in %s", path);
	entry->path = mem_printf("%s/%s", path, name);
	return 0;
}

void registry_release(struct registration *entry)
{
	if (entry->path) {
		auto_close int all = openat(entry->fd, "..", FOLDER_FLAGS);

		empty_folder(entry->fd);
		unlinkat(all, basename(entry->path), AT_REMOVEDIR);
	}
	cleanup_close(&entry->fd);
	free(take_pointer(&entry->path));
}

int registry_list(struct strings *names, struct error *err)
{
	auto_free char *path = dirs_task_folder(err);
	auto_close int all = enter(path, err);

	if (all < 0)
		return -1;
	sweep(all, names);
	return 0;
}

int registry_open(const char *name, struct error *err)
{
	auto_free char *path = dirs_task_folder(err);
	auto_close int all = enter(path, err);
	int folder;

	if (all < 0 || registry_check_name(name, err) < 0) {
		errno = EINVAL;
		return -1;
	}
	folder = open_or_sweep(all, name);
	if (folder >= 0)
		return folder;
	errno = ENOENT;
	return error_set(err, "no task named %s is running; `outgate list` shows those that are",
			 name);
}

struct sockaddr_un registry_socket(int folder)
{
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/control", folder);
	return address;
}
