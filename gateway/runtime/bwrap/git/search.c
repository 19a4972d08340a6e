/*
 * Each folder costs one stat(). It is read only if it may have folders in it and has changed since
 * the last search (folder_cache.h).
 */
#include "gateway/runtime/bwrap/git/search.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/statfs.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/folder_cache.h"
#include "gateway/runtime/bwrap/git/repositories.h"

#define FOLDERS_MAX 1000000
#define DEPTH_MAX 200
/* Leaves room for the names in a git folder. */
#define PATH_SIZE_MAX (PATH_MAX - 1024)
#define FINDS_MAX (1 << 28)
/* A search that comes this far is worth a fork. */
#define FOLDERS_AT_ONCE 128
/* At the top of a share, these many folders are taken for checkouts that the user works in. */
#define NEIGHBOURS_MAX 1024
#define ZFS_SUPER_MAGIC 0x2fc12fc1

/* The byte after the last find. */
enum {
	END_WHOLE = '.',
	END_TOO_MANY = '+',
};

/* What can be relied on in a file system. Those on a network may report anything. */
struct traits {
	dev_t device;
	bool counts_links; /* a folder with two has no folder in it */
	bool keeps_ctime;
	bool is_kernels;
};

struct walk {
	struct git_search *search;
	const struct view *view;
	struct folder_cache cache;
	struct traits traits; /* of the last folder */
	size_t folders, neighbours;
	struct strings *links; /* if those are looked for */
	bool is_child;
};

static void learn_traits(struct traits *traits, const char *path, dev_t device)
{
	struct statfs system = { 0 };

	*traits = (struct traits){ device };
	if (statfs(path, &system) < 0)
		return;
	switch ((uint32_t)system.f_type) {
	case EXT4_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case TMPFS_MAGIC:
	case ZFS_SUPER_MAGIC:
		traits->counts_links = traits->keeps_ctime = true;
		break;
	case OVERLAYFS_SUPER_MAGIC:
		traits->counts_links = true;
		break;
	case BTRFS_SUPER_MAGIC:
		traits->keeps_ctime = true;
		break;
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case AUTOFS_SUPER_MAGIC:
		traits->is_kernels = true;
		break;
	default:
		break;
	}
}

/* Adds each folder, link, `.git` and HEAD, with a slash after it. Returns how many it read. */
static ssize_t read_listing(int folder, struct buffer *listing)
{
	DIR *entries = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	const struct dirent *entry;
	ssize_t count = 0;
	int fault;

	if (!entries)
		return -1;
	for (; errno = 0, (entry = readdir(entries)); count++) {
		const char *name = entry->d_name;

		if (entry->d_type == DT_DIR || entry->d_type == DT_LNK ||
				    entry->d_type == DT_UNKNOWN
			    ? path_is_dots(name)
			    : strcmp(name, ".git") != 0 && strcmp(name, "HEAD") != 0)
			continue;
		buffer_add_text(listing, name);
		buffer_add_text(listing, "/");
	}
	fault = errno;
	closedir(entries);
	errno = fault;
	return fault ? -1 : count;
}

/* The sandbox has something else there, or a share that gets its own turn. */
static bool is_mounted_over(const struct view *view, const char *path)
{
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++)
		if ((entry->kind < VIEW_PIN || entry->kind == VIEW_HIDE) &&
		    strcmp(entry->path, path) == 0)
			return true;
	return false;
}

static int add_find(struct walk *walk, enum git_find kind, const char *path)
{
	buffer_add(&walk->search->finds, &(uint8_t){ (uint8_t)kind }, 1);
	buffer_add(&walk->search->finds, path, strlen(path) + 1);
	return 0;
}

/* Another user's closed folder is no workload's doing. */
static int add_failure(struct walk *walk, const char *path, const struct stat *status, int error)
{
	if (error == EACCES)
		return status->st_uid == geteuid() ? add_find(walk, GIT_FIND_CLOSED, path) : 0;
	return error == ENOENT || error == ENOTDIR ? 0 : add_find(walk, GIT_FIND_FAULTY, path);
}

/* A new process tends to take its parent's processor, and the start would wait behind it. */
static void send_elsewhere(pid_t child, int processor)
{
	cpu_set_t all, others;

	if (sched_getaffinity(0, sizeof(all), &all) < 0)
		return;
	others = all;
	CPU_CLR(processor, &others);
	sched_setaffinity(child, sizeof(others), &others);
	sched_setaffinity(child, sizeof(all), &all);
}

/* True in the parent, once a child goes on in its place. */
static bool hand_over(struct walk *walk)
{
	struct git_search *search = walk->search;
	int ends[2], processor = sched_getcpu();
	pid_t child;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	child = fork();
	walk->is_child = child == 0;
	close(ends[!walk->is_child]);
	search->output = ends[walk->is_child];
	if (child < 0)
		close(search->output);
	else
		search->child = child;
	if (child > 0)
		send_elsewhere(child, processor);
	return child > 0;
}

static int visit(struct walk *walk, int base, const char *parent, const char *name,
		 unsigned int depth);

static int visit_entries(struct walk *walk, int folder, const char *path, struct cursor names,
			 unsigned int depth)
{
	for (struct cursor entry; cursor_until(&names, '/', &entry);) {
		char name[NAME_MAX + 1] = "";

		memcpy(name, entry.data, entry.size <= NAME_MAX ? entry.size : 0);
		if (cursor_is(entry, ".git")) {
			add_find(walk, GIT_FIND_NESTED, path);
			continue;
		}
		if (cursor_is(entry, "HEAD"))
			add_find(walk, GIT_FIND_HEAD, path);
		if (visit(walk, folder, path, name, depth + 1) < 0)
			return -1;
	}
	return 0;
}

/* Most folders are known to have nothing of interest in them, and are not even opened. */
static int enter(struct walk *walk, int base, const char *name, const char *path,
		 const struct stat *status, unsigned int depth)
{
	bool caches = walk->traits.keeps_ctime;
	auto_buffer struct buffer listing = { 0 };
	auto_close int folder = -1;
	const char *known;
	ssize_t count;

	if (depth == DEPTH_MAX || strlen(path) > PATH_SIZE_MAX)
		return add_find(walk, GIT_FIND_DEEP, path);
	known = caches ? folder_cache_find(&walk->cache, status) : NULL;
	if (known && !known[0])
		return 0;
	folder = openat(base, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	count = folder < 0 || known ? 0 : read_listing(folder, &listing);
	if (folder < 0 || count < 0)
		return add_failure(walk, path, status, errno);
	if (caches && !known)
		folder_cache_add(&walk->cache, status, buffer_text(&listing), (size_t)count);
	return visit_entries(walk, folder, path, cursor_of_text(known ?: buffer_text(&listing)),
			     depth);
}

/* `parent` is NULL for a share, whose name is its path. -1 ends the walk. */
static int visit(struct walk *walk, int base, const char *parent, const char *name,
		 unsigned int depth)
{
	struct traits *traits = &walk->traits;
	auto_free char *path = NULL;
	struct stat status;
	bool is_neighbour;

	if (fstatat(base, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
		return 0;
	if (walk->links && S_ISLNK(status.st_mode))
		strings_take(walk->links, path_join(parent, name));
	if (!S_ISDIR(status.st_mode))
		return 0;
	if (++walk->folders > FOLDERS_MAX ||
	    (walk->folders == FOLDERS_AT_ONCE && !walk->links && hand_over(walk)))
		return -1;
	is_neighbour = depth == 1 && !walk->links && walk->neighbours++ < NEIGHBOURS_MAX;
	if (status.st_dev == traits->device && traits->counts_links && status.st_nlink == 2 &&
	    !is_neighbour)
		return 0;
	path = parent ? path_join(parent, name) : mem_strdup(name);
	if (parent && is_mounted_over(walk->view, path))
		return 0;
	if (status.st_dev != traits->device)
		learn_traits(traits, path, status.st_dev);
	traits->counts_links &= !walk->links;
	if (is_neighbour && git_has(path, ".git"))
		add_find(walk, GIT_FIND_NEIGHBOUR, path);
	if (traits->is_kernels || (traits->counts_links && status.st_nlink == 2))
		return 0;
	return enter(walk, base, name, path, &status, depth);
}

static int visit_share(struct walk *walk, const char *path)
{
	struct stat share;
	int result;

	/* Whoever shares the whole machine gives away every key in it. */
	if (strcmp(path, "/") == 0 || lstat(path, &share) < 0 || !S_ISDIR(share.st_mode))
		return 0;
	walk->neighbours = 0;
	folder_cache_open(&walk->cache, walk->links ? "links" : "folders", &share);
	result = visit(walk, AT_FDCWD, NULL, path, 0);
	if (result == 0)
		folder_cache_save(&walk->cache);
	folder_cache_free(&walk->cache);
	return result;
}

void git_search_begin(struct git_search *search, const struct view *view)
{
	struct walk walk = { search, view };
	int result = 0;

	for (size_t i = 0; i < view->count && result == 0; i++)
		if (git_is_share(&view->entries[i]))
			result = visit_share(&walk, view->entries[i].path);
	if (search->child) {
		buffer_free(&search->finds);
		return;
	}
	buffer_add(&search->finds, &(uint8_t){ result == 0 ? END_WHOLE : END_TOO_MANY }, 1);
	if (walk.is_child)
		_exit(file_write_all(search->output, buffer_view(&search->finds)) < 0);
}

bool git_search_links(const struct view *view, struct strings *links)
{
	auto_with(git_search_free) struct git_search search = { 0 };
	struct walk walk = { &search, view, .links = links };

	for (size_t i = 0; i < view->count; i++)
		if (view->entries[i].kind == VIEW_WRITABLE &&
		    visit_share(&walk, view->entries[i].path) < 0)
			return errno = E2BIG, false;
	return true;
}

static void end_child(struct git_search *search)
{
	if (!search->child)
		return;
	close(search->output);
	kill(search->child, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(search->child, NULL, 0));
	search->child = 0;
}

bool git_search_goes_on(const struct git_search *search)
{
	return search->child && poll(&(struct pollfd){ search->output, POLLIN }, 1, 0) == 0;
}

int git_search_end(struct git_search *search, struct error *err)
{
	struct cursor rest, find;

	if (search->child && file_read_fd(search->output, "the list of repositories", FINDS_MAX,
					  &search->finds, err) < 0)
		return -1;
	end_child(search);
	for (rest = buffer_view(&search->finds); cursor_until(&rest, '\0', &find);)
		continue;
	if (rest.size == 1 && rest.data[0] == END_TOO_MANY)
		return error_set(err,
				 "the shares have more than %d folders to search for git's "
				 "credentials; share less, or --hide the largest",
				 FOLDERS_MAX);
	if (rest.size != 1 || rest.data[0] != END_WHOLE)
		return error_set(err, "the search for git's credentials was cut short");
	return 0;
}

void git_search_free(struct git_search *search)
{
	end_child(search);
	buffer_free(&search->finds);
}
