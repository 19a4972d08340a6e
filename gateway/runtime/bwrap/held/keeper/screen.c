#include "gateway/runtime/bwrap/held/keeper/screen.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <time.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/units.h"
#include "gateway/runtime/bwrap/held/keeper/copies.h"
#include "gateway/runtime/bwrap/held/keeper/covers.h"

/* What editors and scripts put after a file's name, and what logrotate does. */
#define DRAFT_ENDING                                                                          \
	"@(~|#|___jb_*|[-._]@(new|next|tmp|temp|part|lock|old|bak|orig|save|sw[a-p]|vsctmp))" \
	"?([!a-z]*)"
#define PIECE_ENDING "[.-][0-9]*([-_.0-9])?(.gz|.bz2|.xz|.zst)"
#define SWEEP_EVERY 1024
#define NAMES_MAX 4096
#define OPENED_BITS (1 << 24)
#define OPENED_PROBES 6
#define DELETED " (deleted)"

/* A young file beside a cover that the workload made, or has waited for. */
struct cleared {
	const char *key;
	uint64_t at_ms;
};

static struct map no_drafts;
/* Paths beside a cover: those from before the task, and backups that the workload has made. */
static struct map old_names, own_copies;
static uint8_t opened[OPENED_BITS / CHAR_BIT]; /* a Bloom filter */

static int examine(struct node node, struct statx *file)
{
	if (statx(node.folder, node.name ?: "", AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
		  STATX_TYPE | STATX_INO | STATX_CTIME | STATX_BTIME | STATX_MNT_ID, file) < 0)
		return -1;
	if (!(file->stx_mask & STATX_BTIME))
		file->stx_btime = (struct statx_timestamp){ 0 };
	return 0;
}

/* An inode's number is used again, so its birth goes with it. */
static uint64_t identify(const struct statx *file)
{
	return file->stx_ino * 0x9e3779b97f4a7c15 + file->stx_dev_minor +
	       ((uint64_t)file->stx_btime.tv_sec << 32 | file->stx_btime.tv_nsec) *
		       0xc2b2ae3d27d4eb4f;
}

static bool probe_opened(const struct statx *file, bool add)
{
	uint64_t state = identify(file);
	bool all = true;

	for (int i = 0; i < OPENED_PROBES; i++) {
		size_t bit;

		state = (state ^ state >> 29) * 0xbf58476d1ce4e5b9 + 1;
		bit = (state >> 32) % OPENED_BITS;
		all &= opened[bit / CHAR_BIT] >> bit % CHAR_BIT & 1;
		if (add)
			opened[bit / CHAR_BIT] |= (uint8_t)(1U << bit % CHAR_BIT);
	}
	return all;
}

void screen_note_opened(const struct keeper *keeper, int fd)
{
	struct statx file;

	if (keeper->screens && examine((struct node){ fd }, &file) == 0 && S_ISREG(file.stx_mode))
		probe_opened(&file, true);
}

bool screen_was_opened(struct node node)
{
	struct statx file;

	return examine(node, &file) == 0 && probe_opened(&file, false);
}

/* What follows the cover's folder in the path, or NULL if the path lies elsewhere. */
static const char *past_folder(const struct cover *cover, const char *path)
{
	size_t size = (size_t)(basename(cover->path) - cover->path);

	return strncmp(path, cover->path, size) == 0 ? path + size : NULL;
}

static bool is_beside(const struct cover *cover, const char *path)
{
	const char *rest = past_folder(cover, path);

	return cover->screened && rest && !strchr(rest, '/');
}

static bool is_named_after(const struct cover *cover, const char *rest)
{
	const char *hidden = basename(cover->path), *ending;
	auto_free char *name = mem_strndup(rest, strcspn(rest, "/"));
	const char *found = strstr(name, hidden);

	if (!found || strspn(name, ".#") < (size_t)(found - name))
		return false;
	ending = found + strlen(hidden);
	return fnmatch(cover->screened ? DRAFT_ENDING : PIECE_ENDING, ending, FNM_EXTMATCH) == 0;
}

bool screen_is_copy_name(const struct cover *cover, const char *rest)
{
	return !cover->content.size && is_named_after(cover, rest);
}

/* A cover, a copy and a share by name are all mounts of their own. */
static bool is_hosts(const struct cover *cover, const struct statx *file)
{
	auto_free char *parent = path_parent(cover->path);
	struct statx folder;

	return examine((struct node){ AT_FDCWD, parent }, &folder) < 0 ||
	       folder.stx_mnt_id == file->stx_mnt_id;
}

static bool is_stale(void *cleared, void *now)
{
	return ((struct cleared *)cleared)->at_ms + SCREEN_SETTLE_MS < *(uint64_t *)now;
}

static char *key_of(const char *path, const struct statx *file)
{
	return mem_printf("%llx%s", (unsigned long long)identify(file), path);
}

static void clear(const char *path, const struct statx *file)
{
	auto_free char *key = key_of(path, file);
	uint64_t now = units_now_ms();

	if (no_drafts.count % SWEEP_EVERY == SWEEP_EVERY - 1)
		map_sweep(&no_drafts, is_stale, &now);
	((struct cleared *)map_get(&no_drafts, key, sizeof(struct cleared)))->at_ms = now;
}

static int64_t to_ms(int64_t seconds, int64_t nanoseconds)
{
	return seconds * 1000 + nanoseconds / 1000000;
}

static int64_t birth_ms(const struct statx *file)
{
	struct statx_timestamp made = file->stx_btime.tv_sec ? file->stx_btime : file->stx_ctime;

	return to_ms(made.tv_sec, made.tv_nsec);
}

static bool is_old(const struct keeper *keeper, const struct statx *file)
{
	return birth_ms(file) < to_ms(keeper->begun.tv_sec, keeper->begun.tv_nsec);
}

static void add_old_names(const struct keeper *keeper, const struct cover *cover)
{
	auto_with(strings_free) struct strings names = { 0 };
	auto_free char *folder = path_parent(cover->path);
	struct statx file;

	file_list(AT_FDCWD, folder, &names);
	for (size_t i = 0; i < names.count && old_names.count < NAMES_MAX; i++) {
		auto_free char *path = path_join(folder, names.items[i]);

		if (examine((struct node){ AT_FDCWD, path }, &file) == 0 &&
		    S_ISREG(file.stx_mode) && is_old(keeper, &file))
			map_add(&old_names, path);
	}
}

void screen_start(const struct keeper *keeper)
{
	for (size_t i = 0; i < keeper->cover_count; i++) {
		bool is_new_folder = keeper->covers[i].screened && !keeper->covers[i].in_snapshot;

		for (size_t j = 0; is_new_folder && j < i; j++)
			is_new_folder = !is_beside(&keeper->covers[j], keeper->covers[i].path);
		if (is_new_folder)
			add_old_names(keeper, &keeper->covers[i]);
	}
}

static bool is_gone(void *path, void *unused)
{
	return !tree_mode((struct node){ AT_FDCWD, *(char **)path });
}

void screen_forget_gone_names(void)
{
	map_sweep(&old_names, is_gone, NULL);
}

static bool may_be_draft(const struct keeper *keeper, const struct cover *cover, const char *path,
			 const struct statx *file)
{
	auto_free char *key = key_of(path, file);
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return !cover->in_snapshot && !is_old(keeper, file) &&
	       to_ms(now.tv_sec, now.tv_nsec) - birth_ms(file) < SCREEN_SETTLE_MS &&
	       !map_find(&no_drafts, key) &&
	       (!map_find(&old_names, path) || strstr(basename(path), basename(cover->path)));
}

/*
 * Of a file that is shown without its credentials, such as .git/config. The workload may make such
 * names, and git needs its lock. Copies from before the task have covers of their own.
 */
static bool is_hosts_backup(const struct keeper *keeper, const struct cover *cover,
			    const char *path, const struct statx *file)
{
	auto_free char *key = NULL;

	if (!file || !S_ISREG(file->stx_mode) || !is_beside(cover, path) ||
	    !is_named_after(cover, basename(path)) || fnmatch("*.lock", path, 0) == 0)
		return false;
	key = key_of(path, file);
	return !is_old(keeper, file) && !map_find(&own_copies, key);
}

static int postpone(struct caller *caller, const char *path)
{
	if (!caller->awaited || strcmp(caller->awaited, path) != 0) {
		free(caller->awaited);
		caller->awaited = mem_strdup(path);
		caller->awaited_ms = units_now_ms();
	}
	caller->postponed = true;
	return errno = EAGAIN, -1;
}

/* The host may save a file anew all the time. A draft's name would have been gone at some try. */
static int await_settling(struct caller *caller, const char *path, const struct statx *file)
{
	if (!caller->awaited || strcmp(caller->awaited, path) != 0 ||
	    units_now_ms() - caller->awaited_ms < SCREEN_SETTLE_MS)
		return postpone(caller, path);
	clear(path, file);
	return 0;
}

/* `file` is NULL if nothing is there. */
static int judge(struct caller *caller, struct cover *cover, const char *path,
		 const struct statx *file, bool by_name)
{
	struct keeper *keeper = caller->keeper;
	const char *rest = past_folder(cover, path);
	const struct copy *copy = rest ? copies_find_above(keeper, cover->path) : NULL;

	if (!rest || (copy && strcmp(copy->path, cover->path) != 0))
		return 0;
	if ((screen_is_copy_name(cover, rest) || is_hosts_backup(keeper, cover, path, file)) &&
	    (!file || is_hosts(cover, file))) {
		if (!cover->has_refused)
			keeper_note(
				keeper,
				"files named like copies of the hidden %s were closed to the command, such as %s",
				basename(cover->path), path);
		cover->has_refused = true;
		return errno = EACCES, -1;
	}
	if (!file || !S_ISREG(file->stx_mode))
		return 0;
	if (path_within(path, cover->path) && is_hosts(cover, file)) {
		covers_renew(keeper, -1);
		copies_renew(keeper, -1);
		errno = ENOENT;
		return by_name && strcmp(path, cover->path) == 0 ? postpone(caller, path) : -1;
	}
	if (is_beside(cover, path) && may_be_draft(keeper, cover, path, file) &&
	    is_hosts(cover, file) && !S_ISDIR(tree_mode((struct node){ AT_FDCWD, cover->path })))
		return await_settling(caller, path, file);
	return 0;
}

static bool is_open_already(struct caller *caller, const struct place *place)
{
	auto_close int fd = place->descriptor < 0 ? -1 : caller_copy_fd(caller, place->descriptor);

	return fd >= 0 && !(fcntl(fd, F_GETFL) & O_PATH);
}

/* An O_PATH descriptor, which the keeper never saw opened, outlasts the name of its file. */
static char *find_last_path(const struct caller *caller, const struct place *place)
{
	struct node link = place_node(caller, place);
	char path[PATH_MAX];
	ssize_t size = readlinkat(link.folder, link.name, path, sizeof(path));
	ssize_t kept = size - (ssize_t)strlen(DELETED);

	if (kept > 0 && memcmp(path + kept, DELETED, strlen(DELETED)) == 0)
		size = kept;
	return mem_strndup(path, size < 0 ? 0 : (size_t)size);
}

int screen_admit(struct caller *caller, const struct place *place, int file)
{
	const struct keeper *keeper = caller->keeper;
	struct node node = { file < 0 ? place->folder : file, file < 0 ? place->name : NULL };
	auto_free char *last = NULL;
	const char *path = place->path;
	struct statx status;
	bool exists;

	if (!keeper->cover_count || is_open_already(caller, place))
		return 0;
	if (!place->name)
		path = last = find_last_path(caller, place);
	exists = examine(node, &status) == 0;
	for (size_t i = 0; path && i < keeper->cover_count; i++)
		if (judge(caller, &keeper->covers[i], path, exists ? &status : NULL, place->name))
			return -1;
	return 0;
}

void screen_note_own(struct keeper *keeper, const struct place *place)
{
	struct statx file;
	int saved = errno;

	for (size_t i = 0; place->path && i < keeper->cover_count; i++) {
		const struct cover *cover = &keeper->covers[i];

		if (!is_beside(cover, place->path) ||
		    examine((struct node){ place->folder, place->name }, &file) < 0)
			continue;
		clear(place->path, &file);
		if (own_copies.count < NAMES_MAX &&
		    is_hosts_backup(keeper, cover, place->path, &file)) {
			auto_free char *key = key_of(place->path, &file);

			map_add(&own_copies, key);
		}
	}
	errno = saved;
}
