/*
 * Each folder costs one stat(). It is read only if it may have folders in it and has changed since
 * the last search (folder_cache.h).
 *
 * An earlier workload may have shaped the tree to keep a repository from being found. So a folder
 * that it could have closed to the search, by its mode or its depth, is hidden.
 */
#include "gateway/runtime/bwrap/git/search.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/folder_cache.h"
#include "gateway/runtime/bwrap/git/repositories.h"
#include "gateway/runtime/bwrap/view/protected_paths.h"

#define FOLDERS_MAX 1000000
#define DEPTH_MAX 200
/* Leaves room for the names in a git folder. */
#define PATH_SIZE_MAX (PATH_MAX - 1024)
#define HIDDEN_MAX 64
/* At the top of a share, these many folders are taken for checkouts that the user works in. */
#define NEIGHBOURS_MAX 1024
#define ZFS_SUPER_MAGIC 0x2fc12fc1

/* What can be relied on in a file system. Those on a network may report anything. */
struct traits {
	dev_t device;
	bool counts_links; /* a folder with two has no folder in it */
	bool keeps_ctime;
	bool is_kernels;
};

struct search {
	struct git *git;
	struct folder_cache cache;
	struct traits traits; /* of the last folder */
	size_t folders, neighbours, hidden;
	struct error *err;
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

/* Adds the name of each folder, and `.git` and HEAD, each with a slash. Returns how many it read.
 */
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

		if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN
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

static int list(struct search *search, int folder, const struct stat *status,
		struct buffer *listing)
{
	bool caches = search->traits.keeps_ctime;
	const char *known = caches ? folder_cache_find(&search->cache, status) : NULL;
	ssize_t count = known ? 0 : read_listing(folder, listing);

	if (known)
		buffer_add_text(listing, known);
	else if (caches && count >= 0)
		folder_cache_add(&search->cache, status, buffer_text(listing), (size_t)count);
	return count < 0 ? -1 : 0;
}

/* The sandbox has something else there, or a share that gets its own turn. */
static bool is_mounted_over(const struct git *git, const char *path)
{
	for (size_t i = 0; i < git->reach.count; i++)
		if (strcmp(git->reach.entries[i].path, path) == 0)
			return true;
	return false;
}

static int hide(struct search *search, const char *path, const char *reason)
{
	auto_free char *note =
		mem_printf("%.200s was hidden, as it cannot be searched for git's credentials: %s",
			   path, reason);

	if (search->hidden++ == HIDDEN_MAX || path_within(search->git->view->working_folder, path))
		return error_set(search->err, "cannot search %.200s for git's credentials: %s",
				 path, reason);
	held_add_note(search->git->held, note);
	return protect_hide(search->git->view, path, search->err);
}

/* Whether a folder that gave this error may be open to the workload, and be its own doing. */
static bool is_suspect(const struct stat *status, int error)
{
	return error == EACCES ? status->st_uid == geteuid() : error != ENOENT && error != ENOTDIR;
}

static int visit(struct search *search, int base, const char *parent, const char *name,
		 unsigned int depth);

static int visit_entries(struct search *search, int folder, const char *path, struct cursor names,
			 unsigned int depth)
{
	for (struct cursor entry; cursor_until(&names, '/', &entry);) {
		char name[NAME_MAX + 1] = "";

		memcpy(name, entry.data, entry.size <= NAME_MAX ? entry.size : 0);
		if (cursor_is(entry, ".git")) {
			git_find_nested(search->git, path);
			continue;
		}
		if (cursor_is(entry, "HEAD"))
			git_find_bare(search->git, path);
		if (visit(search, folder, path, name, depth + 1) < 0)
			return -1;
	}
	return 0;
}

static int enter(struct search *search, int base, const char *name, const char *path,
		 const struct stat *status, unsigned int depth)
{
	auto_close int folder = openat(base, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	auto_buffer struct buffer listing = { 0 };

	if (depth == DEPTH_MAX || strlen(path) > PATH_SIZE_MAX)
		return hide(search, path, "it lies too deep; move it, or remove it");
	if (folder < 0 || list(search, folder, status, &listing) < 0)
		return !is_suspect(status, errno)
			       ? 0
			       : hide(search, path,
				      errno == EACCES ? "it is closed to you; `chmod u+rx` opens it"
						      : strerror(errno));
	return visit_entries(search, folder, path, buffer_view(&listing), depth);
}

/* `parent` is NULL for a share, whose name is its path. */
static int visit(struct search *search, int base, const char *parent, const char *name,
		 unsigned int depth)
{
	struct traits *traits = &search->traits;
	auto_free char *path = NULL;
	struct stat status;
	bool is_neighbour;

	if (fstatat(base, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0 ||
	    !S_ISDIR(status.st_mode))
		return 0;
	if (++search->folders > FOLDERS_MAX)
		return error_set(search->err,
				 "the shares have more than %d folders to search for git's "
				 "credentials; share less, or --hide the largest",
				 FOLDERS_MAX);
	is_neighbour = depth == 1 && search->neighbours++ < NEIGHBOURS_MAX;
	if (status.st_dev == traits->device && traits->counts_links && status.st_nlink == 2 &&
	    !is_neighbour)
		return 0;
	path = parent ? path_join(parent, name) : mem_strdup(name);
	if (parent && is_mounted_over(search->git, path))
		return 0;
	if (status.st_dev != traits->device)
		learn_traits(traits, path, status.st_dev);
	if (is_neighbour && git_has(path, ".git"))
		git_find_repositories(search->git, path);
	if (traits->is_kernels || (traits->counts_links && status.st_nlink == 2))
		return 0;
	return enter(search, base, name, path, &status, depth);
}

int git_search_shares(struct git *git, struct error *err)
{
	struct search search = { git, .err = err };
	int result = 0;

	for (size_t i = 0; i < git->reach.count && result == 0; i++) {
		const char *path = git->reach.entries[i].path;
		struct stat share;

		/* Whoever shares the whole machine gives away every key in it. */
		if (!git_is_share(&git->reach.entries[i]) || strcmp(path, "/") == 0 ||
		    lstat(path, &share) < 0 || !S_ISDIR(share.st_mode))
			continue;
		search.neighbours = 0;
		folder_cache_open(&search.cache, &share);
		result = visit(&search, AT_FDCWD, NULL, path, 0);
		folder_cache_close(&search.cache);
	}
	return result;
}
