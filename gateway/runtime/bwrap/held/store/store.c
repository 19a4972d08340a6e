#include "gateway/runtime/bwrap/held/store/store.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <time.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/held/store/changes.h"
#include "gateway/runtime/bwrap/held/store/cow.h"
#include "gateway/runtime/bwrap/held/store/placeholder.h"
#include "gateway/shared/dirs.h"

/* The keeper of a killed task takes a moment to settle. */
#define LOCK_ATTEMPTS 50
#define LOCK_PAUSE_US 10000

static bool can_be_made(const char *path)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };
	auto_free char *parent = NULL;

	path_trace(path, &trail);
	parent = trail.error == ENOENT ? path_parent(trail.end) : NULL;
	return access(parent ?: path, W_OK) == 0;
}

/*
 * For a user with no home. Anyone can take the name first. In our user namespace others' files
 * look like nobody's, so the owner proves nothing. But only an owner may ask for O_NOATIME.
 */
static char *spare_home(struct error *err)
{
	auto_free char *path = mem_printf("/var/tmp/outgate-held-%u", geteuid());
	auto_close int fd = -1;
	struct stat status;

	mkdir(path, 0700);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC);
	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
	    !(status.st_mode & 077))
		return take_pointer(&path);
	error_format(err,
		     "held files have no place, as you have no home to write and %s is not yours "
		     "alone; set XDG_STATE_HOME",
		     path);
	return NULL;
}

/* Not inside the log folder, where all that looks like a log is read as one. */
char *store_home(struct error *err)
{
	auto_free char *logs = NULL, *home = NULL;
	struct error none;

	if (dirs_is_root())
		return mem_strdup("/var/lib/outgate-held");
	logs = dirs_log_folder(&none);
	home = logs ? mem_printf("%s-held", logs) : NULL;
	if (home && ((getenv("XDG_STATE_HOME") ?: "")[0] == '/' || can_be_made(home)))
		return take_pointer(&home);
	return spare_home(err);
}

char *store_path(const char *home)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return mem_printf("%s/%010lld.%09ld-%d", home, (long long)now.tv_sec, now.tv_nsec,
			  getpid());
}

char *store_text(int folder, const char *name)
{
	auto_buffer struct buffer text = { 0 };

	if (tree_read((struct node){ folder, name }, PATH_MAX, &text) < 0)
		return NULL;
	return mem_strdup(buffer_text(&text));
}

int store_set_text(int folder, const char *name, const char *text)
{
	unlinkat(folder, "text", 0);
	if (tree_write((struct node){ folder, "text" }, cursor_of_text(text)) < 0)
		return -1;
	return renameat(folder, "text", folder, name);
}

int store_create(struct store *store, const char *folder, const char *task)
{
	auto_close int fd = -1;
	struct error ignored;

	errno = ENOENT;
	if (!store->path || file_make_folders(store->path, 0700, &ignored) < 0)
		return -1;
	fd = tree_open((struct node){ AT_FDCWD, store->path });
	if (fd < 0 || flock(fd, LOCK_EX) < 0 || store_set_text(fd, "task", task) < 0 ||
	    store_set_text(fd, "folder", folder) < 0)
		return -1;
	store->fd = take_fd(&fd);
	return 0;
}

bool store_open(struct store *store)
{
	store->fd = tree_open((struct node){ AT_FDCWD, store->path });
	for (int left = LOCK_ATTEMPTS; store->fd >= 0 && left--; usleep(LOCK_PAUSE_US))
		if (flock(store->fd, LOCK_EX | LOCK_NB) == 0)
			return true;
	return false;
}

void store_free(struct store *store)
{
	free(take_pointer(&store->path));
	cleanup_close(&store->fd);
}

int store_add(const struct store *store, const char *path, unsigned int *number)
{
	static unsigned int made;
	auto_free char *name = mem_printf(STORE_RECORD, *number = ++made);
	auto_close int folder = -1;

	if (mkdirat(store->fd, name, 0700) < 0)
		return -1;
	folder = tree_open((struct node){ store->fd, name });
	return folder < 0 || store_set_text(folder, "path", path) < 0 ? -1 : take_fd(&folder);
}

int store_each(const struct store *store, record_visitor *visit, void *context)
{
	auto_with(strings_free) struct strings names = { 0 };
	int result = tree_list(store->fd, &names);

	for (size_t i = 0; i < names.count; i++) {
		auto_close int folder = tree_open((struct node){ store->fd, names.items[i] });
		auto_free char *location = path_join(store->path, names.items[i]);
		auto_free char *path = store_text(folder, "path");

		if (path && path[0] == '/' &&
		    visit(context, &(struct record){ folder, location, path }) < 0)
			result = -1;
	}
	return result;
}

/* Returns -1 for a record that stays. */
static int tidy_record(void *unused, const struct record *record)
{
	auto_free char *parent = path_parent(record->path);
	auto_close int folder = path_open(AT_FDCWD, parent);

	placeholder_clear((struct node){ folder, basename(record->path) });
	if (cow_settle(record) < 0 || changes_prune(record))
		return -1;
	return tree_remove((struct node){ AT_FDCWD, record->location });
}

void store_tidy(const struct store *store)
{
	if (store->fd >= 0 && store_each(store, tidy_record, NULL) == 0)
		tree_remove((struct node){ AT_FDCWD, store->path });
}

void store_recover(const char *path)
{
	auto_with(store_free) struct store store = { mem_strdup(path), -1 };

	if (store_open(&store))
		store_tidy(&store);
}
